// scripts/bundle.ts builds this file with sql.js inside it, and without the parts of sql.js that need Node.
// This build of sql.js is plain JavaScript. The others compile WebAssembly at run time, which workerd forbids.
export { default as loadSqlJs } from "sql.js/dist/sql-asm-memory-growth.js"
