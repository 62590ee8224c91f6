import { createHash } from "node:crypto"
import { cp, readFile, writeFile } from "node:fs/promises"
import { type BuildOptions, build } from "esbuild"

// The command line is bundled, because reading hundreds of modules would be most of its start-up time.
// The library is not: tsc writes it, so that it shares its user's copy of Hono.

const OUT = "dist/src/cli"

async function inline(entry: string): Promise<{ text: string; hash: string }> {
  const { outputFiles } = await build({ entryPoints: [entry], bundle: true, minify: true, write: false })
  const text = outputFiles[0]?.text ?? ""
  return { text, hash: `sha256-${createHash("sha256").update(text).digest("base64")}` }
}

const FOR_NODE = {
  outdir: OUT,
  bundle: true,
  platform: "node",
  target: "node20.19",
  // Names stay, for the sake of stack traces.
  minifyWhitespace: true,
  lineLimit: 200,
  // Only for scripts/coverage.ts, so that the package holds no maps.
  sourcemap: process.env.DRAGOMAN_COVERAGE ? "external" : false,
  external: [
    "@aws-sdk/*",
    "@opentelemetry/*",
    "@photostructure/sqlite",
    "@smithy/core/config",
    "gpt-tokenizer",
    "koffi",
    "node-llama-cpp",
    "prom-client",
    "sharp",
    "undici",
    "ws",
    "yaml",
  ],
} satisfies BuildOptions

// As CommonJS it can be one file and still load each command's dependencies only when that is run.
await build({
  ...FOR_NODE,
  entryPoints: { main: "src/cli/main.ts", watchdog: "src/commands/watchdog.ts" },
  format: "cjs",
  define: { "import.meta.url": "bundleUrl" },
  banner: { js: '"use strict"; const bundleUrl = require("node:url").pathToFileURL(__filename).href' },
})
await writeFile(`${OUT}/package.json`, '{ "type": "commonjs" }\n')
await build({
  ...FOR_NODE,
  entryPoints: {
    engine: "src/engine/process/child-main.ts",
    "runaway-watchdog": "src/engine/process/runaway-thread.ts",
  },
  format: "esm",
  outExtension: { ".js": ".mjs" },
})
// In several files, so that a converter loads only the library that its job needs.
await build({
  ...FOR_NODE,
  entryPoints: { converter: "src/media/node/converter/main.ts" },
  format: "esm",
  outExtension: { ".js": ".mjs" },
  splitting: true,
  chunkNames: "converter/[name]-[hash]",
})
await cp("node_modules/unpdf/dist/licenses", `${OUT}/converter`, { recursive: true })
for (const name of ["unpdf", "core-js"])
  await cp(`node_modules/${name}/LICENSE`, `${OUT}/converter/LICENSE_${name.toUpperCase()}`)

// The library's SQLite. As published, sql.js names Node's modules, which a bundler for another runtime refuses. It
// also takes workerd for a Web Worker, and prints a warning to use WebAssembly instead.
await build({
  entryPoints: ["src/storage/sql-js.js"],
  outdir: "dist/src/storage",
  bundle: true,
  format: "esm",
  minify: true,
  external: ["node:*"],
  define: {
    "globalThis.process": "undefined",
    "globalThis.WorkerGlobalScope": "undefined",
    require: "undefined",
  },
  drop: ["console"],
  banner: { js: `/*! sql.js\n${await readFile("node_modules/sql.js/LICENSE", "utf8")}*/` },
})

// The inspector is one file, and its security policy allows just this script and this style.
const [script, style] = await Promise.all([
  inline("src/inspector/page/main.tsx"),
  inline("src/inspector/page/styles/index.css"),
])
const filling: Record<string, string> = {
  SCRIPT_HASH: script.hash,
  STYLE_HASH: style.hash,
  "<!-- SCRIPT -->": `<script>${script.text}</script>`,
  "<!-- STYLE -->": `<style>${style.text}</style>`,
}
const page = await readFile("src/inspector/page/index.html", "utf8")
await writeFile(
  `${OUT}/inspector.html`,
  page.replace(/\w+_HASH|<!-- \w+ -->/g, (mark) => filling[mark] ?? mark),
)
