import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { FUNCTIONS, symbolOf } from "../../../src/engine/llama/functions.js"
import { scratchFolder } from "../../support/processes.js"

/** For the format of each platform's libraries: the tool of LLVM that lists their exports, and a name in its output. */
const EXPORT_TABLES = {
  linux: { command: ["llvm-nm", "--dynamic", "--defined-only"], name: /^[\da-f]+ [TW] (\S+)$/gm },
  // Mach-O puts an underscore before every name, which dlsym adds by itself.
  darwin: { command: ["llvm-nm", "--extern-only", "--defined-only"], name: /^[\da-f]+ T _(\S+)$/gm },
  win32: { command: ["llvm-readobj", "--coff-exports"], name: /^ +Name: (\S+)$/gm },
}

function matchesInOutput([program, ...args], pattern) {
  const output = execFileSync(program, args, { encoding: "utf8", maxBuffer: 2 ** 28 })
  return Array.from(output.matchAll(pattern), ([, match]) => match)
}

/** The symbols that a library defines and exports. Those that it only imports are left out. */
export function exportsOf(file, platform) {
  const { command, name } = EXPORT_TABLES[platform]
  return new Set(matchesInOutput([...command, file], name))
}

/** The strings in a library that look like a version. Another platform's `llama_version` cannot be called here. */
export const versionsIn = (file) => matchesInOutput(["llvm-strings", file], /^(\d+\.\d+\.\d+(?:-\w+)?)$/gm)

/** A folder of libraries whose functions do nothing, but for `llama_version`. Without a version, that one is absent. */
export function stubLibraries(version) {
  const folder = scratchFolder()
  const define = ([name, declaration]) => {
    if (name !== "llama_version") return `void ${symbolOf(name, declaration, process.platform)}(void) {}`
    return version ? `const char *llama_version(void) { return "${version}"; }` : ""
  }
  for (const [library, declarations] of Object.entries({ ...FUNCTIONS, "llama-common": {} })) {
    const input = Object.entries(declarations).map(define).join("\n")
    execFileSync("g++", ["-shared", "-fPIC", "-o", join(folder, `lib${library}.so`), "-xc", "-"], { input })
  }
  return folder
}
