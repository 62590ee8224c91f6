import { existsSync, readdirSync } from "node:fs"
import { join } from "node:path"

/** llama.cpp's libraries, each after those that it needs. */
export const CORE_LIBRARIES = ["ggml-base", "ggml", "llama", "llama-common"]

/** The packages spell a library in several ways: `libllama.cuda.v0.9.0.so`, `llama.dll` or `libllama.dylib`. */
export function findLibraryFile(files: readonly string[], name: string): string | undefined {
  const spelling = new RegExp(`^(lib)?${name}\\.(.*\\.)?(so|dylib|dll)$`)
  return files.find((file) => spelling.test(file))
}

/** Empty if there is no such folder. */
export const filesIn = (folder: string): string[] => (existsSync(folder) ? readdirSync(folder) : [])

export function libraryPath(folder: string, name: string): string | undefined {
  const file = findLibraryFile(filesIn(folder), name)
  return file && join(folder, file)
}
