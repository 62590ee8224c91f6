import { execFileSync } from "node:child_process"
import { existsSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import koffi from "koffi"
import { beforeAll, describe, expect, test } from "vitest"
import { breakdownRow, FITTER_CONSTANTS, FITTER_FUNCTIONS } from "../../../src/engine/llama/fitter.js"
import { symbolOf, typesOf } from "../../../src/engine/llama/functions.js"
import { libraryPath } from "../../../src/models/llama-server/library-files.js"
import { PEERS, ROOT } from "../../support/processes.js"
import { PULLED_SERVER } from "../../support/pulled.js"
import { exportsOf } from "./binaries.js"
import { constantCheck, failuresOf, functionCheck, structChecks, unpackHeaders } from "./headers.js"

const ROW = "common_memory_breakdown_row"
const { windowsBreakdownRows, ...COMMON } = FITTER_FUNCTIONS["llama-common"]

describe("the headers agree with", () => {
  let headers
  beforeAll(() => {
    headers = unpackHeaders()
  })
  const prelude = ['#include "fit.h"', `using std_vector = vector<${ROW}>;`]
  const failures = (checks) => failuresOf([...prelude, ...checks], headers)
  const checksOf = (name) => structChecks(name, koffi.type(name))

  test("a tensor's override", () => {
    expect(failures(checksOf("llama_model_tensor_buft_override"))).toEqual([])
  })

  test("a row of the breakdown, whose strings are declared as plain words", () => {
    expect(failures(checksOf(ROW))).toEqual([`type of ${ROW}.name`, `type of ${ROW}.description`])
  })

  test("a key's override, whose union is declared as a number and the rest of a text", () => {
    const checks = checksOf("llama_model_kv_override").filter((check) => !/\brest\b/.test(check))
    expect(checks).toHaveLength(11)
    expect(failures(checks)).toEqual([])
  })

  test("the size of a vector", () => {
    expect(failures([constantCheck("sizeof(std_vector)", koffi.sizeof("std_vector"))])).toEqual([])
  })

  test("every constant", () => {
    const checks = Object.entries(FITTER_CONSTANTS).map(([name, value]) => constantCheck(name, value))
    expect(failures(checks)).toEqual([])
  })

  test("every function", () => {
    const declarations = Object.entries({ ...COMMON, ...FITTER_FUNCTIONS.llama })
    expect(failures(declarations.map(([name, one]) => functionCheck(name, typesOf(one))))).toEqual([])
  })
})

/** Which of the sizes that a row could have are added to a pointer, other than the stack's, in the code that lists rows. */
function stridesIn(file, platform) {
  const symbol = (platform === "darwin" ? "_" : "") + symbolOf("", windowsBreakdownRows, platform)
  const code = execFileSync("llvm-objdump", ["-d", `--disassemble-symbols=${symbol}`, file], {
    encoding: "utf8",
  })
  const additions = code.split("\n").filter((line) => /\tadd/.test(line) && !/sp\b|x29|rbp|\bs0\b/.test(line))
  return [96, 112].filter((size) =>
    additions.some((line) =>
      RegExp(`[#$ ](${size}|0x${size.toString(16)})\\b`).test(line.split("\t").at(-1)),
    ),
  )
}

const { version, optionalDependencies } = JSON.parse(
  readFileSync(join(ROOT, "node_modules/node-llama-cpp/package.json"), "utf8"),
)
const PLATFORMS = { linux: "linux", mac: "darwin", win: "win32" }
const PACKAGES = Object.keys(optionalDependencies)
  .map((name) => name.split("/")[1])
  .filter((name) => !name.endsWith("-ext"))
  .map((name) => [name, join(PEERS, "llama-packages", version, name), PLATFORMS[name.split("-")[0]]])

for (const [name, folder, platform] of [...PACKAGES, ["a pulled folder", dirname(PULLED_SERVER), "linux"]])
  describe.skipIf(existsSync(`${folder}.refused`))(name, () => {
    test.each(Object.entries(FITTER_FUNCTIONS))(
      "%s exports what the fitter binds in it",
      (library, bound) => {
        const exported = exportsOf(libraryPath(folder, library), platform)
        expect(
          Object.keys(bound).filter((key) => !exported.has(symbolOf(key, bound[key], platform))),
        ).toEqual([])
      },
    )

    // This machine's headers say nothing of another C++ library's strings.
    test("its code steps from row to row by the size that is declared for it", () => {
      const size = koffi.sizeof(koffi.struct(breakdownRow(platform)))
      expect(stridesIn(libraryPath(folder, "llama-common"), platform)).toEqual([size])
    })
  })
