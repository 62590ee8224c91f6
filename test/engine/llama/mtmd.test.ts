import { dirname } from "node:path"
import koffi from "koffi"
import { beforeAll, expect, test } from "vitest"
import { typesOf } from "../../../src/engine/llama/functions.js"
import {
  LOG_FUNCTIONS,
  MTMD_CONSTANTS,
  MTMD_FUNCTIONS,
  MTMD_STRUCTS,
} from "../../../src/engine/llama/mtmd.js"
import { libraryPath } from "../../../src/models/llama-server/library-files.js"
import { PULLED_SERVER } from "../../support/pulled.js"
import { exportsOf } from "./binaries.js"
import { constantCheck, failuresOf, functionCheck, structChecks, unpackHeaders } from "./headers.js"

// npm does not ship `mtmd`, so its symbols are looked for in the library that scripts/build-llama-server builds.

let headers
beforeAll(() => {
  headers = unpackHeaders()
})

const failures = (checks) => failuresOf(['#include "mtmd.h"', '#include "mtmd-helper.h"', ...checks], headers)
const functionChecks = (functions) =>
  Object.entries(functions).map(([name, declared]) => functionCheck(name, typesOf(declared)))

test("the headers agree with every struct", () => {
  expect(failures(Object.keys(MTMD_STRUCTS).flatMap((name) => structChecks(name, koffi.type(name))))).toEqual(
    [],
  )
})

test("the headers agree with every constant", () => {
  expect(failures(Object.entries(MTMD_CONSTANTS).map(([name, value]) => constantCheck(name, value)))).toEqual(
    [],
  )
})

test("the headers agree with every function", () => {
  expect(failures(functionChecks({ ...MTMD_FUNCTIONS, ...LOG_FUNCTIONS }))).toEqual([])
})

test("the checks notice a wrong declaration of mtmd's", () => {
  const swapped = { text: "void *", text_len: "size_t", parse_special: "bool", add_special: "bool" }
  const checks = [
    ...structChecks("mtmd_input_text", koffi.type(koffi.struct(swapped))),
    constantCheck("MTMD_INPUT_CHUNK_TYPE_IMAGE", 0),
    ...functionChecks({ mtmd_bitmap_get_nx: { type: "uint32_t(mtmd_context *)" } }),
  ]
  expect(failures(checks)).toEqual([
    "offset of mtmd_input_text.parse_special",
    "offset of mtmd_input_text.add_special",
    "MTMD_INPUT_CHUNK_TYPE_IMAGE",
    "mtmd_bitmap_get_nx",
  ])
})

test("the built library exports every function, by its C name", () => {
  const exported = exportsOf(libraryPath(dirname(PULLED_SERVER), "mtmd"), process.platform)
  expect(Object.keys(MTMD_FUNCTIONS).filter((name) => !exported.has(name))).toEqual([])
})
