import { readdirSync, readFileSync } from "node:fs"
import { join, relative, resolve, sep } from "node:path"
import { pathToFileURL } from "node:url"
import { mergeScriptCovs, type ProcessCov } from "@bcoe/v8-coverage"
import { convert } from "ast-v8-to-istanbul"
import { parseAstAsync } from "vitest/node"

// Prints the share of lines that `npm test` ran, by folder. Most tests start the bundled command line, which vitest's
// own figure does not see, so a line counts if it ran in either.
// Usage: export DRAGOMAN_COVERAGE=FOLDER; npm test; npx tsx scripts/coverage.ts

/** Istanbul's format: for each source file, where its statements are and how often each ran. */
type Report = Record<
  string,
  { statementMap: Record<string, { start: { line: number } }>; s: Record<string, number> }
>

const BUNDLE = resolve("dist/src/cli/main.js")

function readJson<Value>(path: string): Value {
  return JSON.parse(readFileSync(path, "utf8"))
}

/** Merges what V8 wrote for each run of the command line, and maps it back to the source. */
function bundleReport(folder: string): Promise<Report> {
  const url = pathToFileURL(BUNDLE).href
  const runs = readdirSync(folder)
    .flatMap((name) => readProcess(join(folder, name)))
    .filter((script) => script.url === url)
  const coverage = mergeScriptCovs(runs)
  if (!coverage) throw new Error(`${folder} holds no run of the command line`)
  const code = readFileSync(BUNDLE, "utf8")
  return convert({ code, ast: parseAstAsync(code), sourceMap: readJson(`${BUNDLE}.map`), coverage })
}

/** A process that a test kills may leave its file half written. */
function readProcess(path: string): ProcessCov["result"] {
  try {
    return readJson<ProcessCov>(path).result
  } catch {
    return []
  }
}

/** The lines on which a statement starts: all of them, or those that ran. */
function linesOf(file: Report[string] | undefined, leastRuns: number): number[] {
  return Object.entries(file?.statementMap ?? {})
    .filter(([id]) => (file?.s[id] ?? 0) >= leastRuns)
    .map(([, { start }]) => start.line)
}

function folderOf(path: string): string {
  const folders = relative(".", path).split(sep).slice(0, -1)
  return folders.slice(0, 2).join("/")
}

const { DRAGOMAN_COVERAGE } = process.env
if (!DRAGOMAN_COVERAGE) throw new Error("Set DRAGOMAN_COVERAGE to the folder that npm test was given")
const inVitest = readJson<Report>(join(DRAGOMAN_COVERAGE, "vitest/coverage-final.json"))
const inBundle = await bundleReport(join(DRAGOMAN_COVERAGE, "processes"))

const totals = new Map<string, { lines: number; ran: number }>()
for (const [path, file] of Object.entries(inVitest)) {
  const lines = new Set(linesOf(file, 0))
  const ran = new Set([...linesOf(file, 1), ...linesOf(inBundle[path], 1)].filter((line) => lines.has(line)))
  for (const name of [folderOf(path), "total"]) {
    const sum = totals.get(name) ?? { lines: 0, ran: 0 }
    totals.set(name, { lines: sum.lines + lines.size, ran: sum.ran + ran.size })
  }
}

console.log("Lines that npm test ran, without the engine, the Worker and the inspector's page:")
for (const [name, { lines, ran }] of [...totals].sort(([a], [b]) => a.localeCompare(b))) {
  const percent = ((100 * ran) / lines).toFixed(1)
  console.log(`${name.padEnd(22)}${percent.padStart(6)}% of ${lines}`)
}
