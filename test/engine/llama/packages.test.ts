import { existsSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { LOG_CALLBACK } from "../../../src/engine/llama/addon.js"
import { FUNCTIONS, symbolOf } from "../../../src/engine/llama/functions.js"
import { openLibrary } from "../../../src/engine/llama/library.js"
import { LOG_FUNCTIONS } from "../../../src/engine/llama/mtmd.js"
import { CORE_LIBRARIES, findLibraryFile } from "../../../src/models/llama-server/library-files.js"
import { PEERS, ROOT } from "../../support/processes.js"
import { exportsOf, stubLibraries, versionsIn } from "./binaries.js"

// Reads the libraries of every platform, which scripts/fetch-llama-packages has fetched.

const { version, optionalDependencies } = JSON.parse(
  readFileSync(join(ROOT, "node_modules/node-llama-cpp/package.json"), "utf8"),
)
const PLATFORMS = { linux: "linux", mac: "darwin", win: "win32" }
/** A package whose name ends in -ext holds only a spare GPU backend. */
const PACKAGES = Object.keys(optionalDependencies)
  .filter((name) => !name.endsWith("-ext"))
  .map((name) => name.split("/")[1])

test("there are packages for Linux, macOS and Windows, and for no other system", () => {
  expect(new Set(PACKAGES.map((name) => name.split("-")[0]))).toEqual(new Set(Object.keys(PLATFORMS)))
})

for (const name of PACKAGES) {
  const folder = join(PEERS, "llama-packages", version, name)
  const platform = PLATFORMS[name.split("-")[0]]
  const pathOf = (library) => join(folder, findLibraryFile(readdirSync(folder), library))
  const missingFrom = (library, declarations) => {
    const exported = exportsOf(pathOf(library), platform)
    return Object.keys(declarations).filter(
      (key) => !exported.has(symbolOf(key, declarations[key], platform)),
    )
  }

  describe.skipIf(existsSync(`${folder}.refused`))(name, () => {
    test("the addon lies beside the libraries, and one file fits each library's name", () => {
      const files = readdirSync(folder)
      expect(files).toContain("llama-addon.node")
      for (const library of CORE_LIBRARIES) {
        const fitting = files.filter((file) => findLibraryFile([file], library))
        expect(fitting, library).toHaveLength(1)
      }
    })

    test.each(Object.entries(FUNCTIONS))(
      "%s exports every function that is bound in it",
      (library, bound) => {
        expect(missingFrom(library, bound)).toEqual([])
      },
    )

    test("llama exports the function that tells mtmd where to log", () => {
      expect(missingFrom("llama", LOG_FUNCTIONS)).toEqual([])
    })

    test("the addon exports its log callback", () => {
      const exported = exportsOf(join(folder, "llama-addon.node"), platform)
      expect(exported).toContain(symbolOf("", { mangled: LOG_CALLBACK }, platform))
    })

    test("every CPU backend has ggml_threadpool_new", () => {
      const backends = readdirSync(folder).filter((file) => /^(lib)?ggml-cpu\b/.test(file))
      const lacks = (file) => !exportsOf(join(folder, file), platform).has("ggml_threadpool_new")
      expect(backends).not.toEqual([])
      expect(backends.filter(lacks)).toEqual([])
    })

    test("its version is accepted", () => {
      const versions = versionsIn(pathOf("llama"))
      expect(versions).toHaveLength(1)
      expect(() => openLibrary(stubLibraries(versions[0]))).not.toThrow()
    })

    test("the check notices a function that is absent, only imported, or not mangled", () => {
      const wrong = { llama_absent: {}, ggml_get_rows: {}, llama_get_embeddings_nextn: {} }
      expect(missingFrom("llama", wrong)).toEqual(Object.keys(wrong))
    })
  })
}
