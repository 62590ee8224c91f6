import { rmSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { openLibrary } from "../../../src/engine/llama/library.js"
import { LLAMA_CPP_RELEASE } from "../../../src/models/llama-server/installed.js"
import { stubLibraries } from "./binaries.js"

const VERSION = LLAMA_CPP_RELEASE.slice(1)

test.each([VERSION, `${VERSION}-dev`])("a library of version %s is bound", (version) => {
  expect(openLibrary(stubLibraries(version)).llama_version()).toBe(version)
})

test.each([
  ["of another version", "0.1.2-dev", "v0.1.2"],
  ["whose version only starts like ours", `${VERSION}1`, `${LLAMA_CPP_RELEASE}1`],
  ["too old to tell its version", undefined, "an older one"],
])("a library %s is refused, with the remedy", (_, version, named) => {
  const folder = stubLibraries(version)
  expect(() => openLibrary(folder)).toThrow(
    `Dragoman needs llama.cpp ${LLAMA_CPP_RELEASE}, but the library in ${folder} is ${named}. Install Dragoman again`,
  )
})

test("a missing library is named", () => {
  const folder = stubLibraries(VERSION)
  rmSync(join(folder, "libggml.so"))
  expect(() => openLibrary(folder)).toThrow(`${folder} has no ggml library`)
})
