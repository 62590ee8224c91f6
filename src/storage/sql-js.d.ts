import type { SqlJsStatic } from "sql.js"

export function loadSqlJs(): Promise<SqlJsStatic>
