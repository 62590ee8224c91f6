import { readdirSync } from "node:fs"
import { join } from "node:path"
import koffi, { type KoffiFunc, type LibraryHandle } from "koffi"
import { ProxyError } from "../../../adapters/internal/errors.js"
import { LLAMA_CPP_RELEASE } from "../../models/llama-server/installed.js"
import { type Declaration, FUNCTIONS, symbolOf, typesOf } from "./functions.js"
import "./structs.js"

type Declarations = typeof FUNCTIONS.llama & typeof FUNCTIONS.ggml & (typeof FUNCTIONS)["ggml-base"]

/** llama.cpp's C interface. Each call blocks, unless it is made through `inBackground`. */
export type Library = {
  [Name in keyof Declarations]: KoffiFunc<NonNullable<Declarations[Name]["signature"]>>
}

/** The packages spell a library in several ways: `libllama.cuda.v0.9.0.so`, `llama.dll` or `libllama.dylib`. */
export function findLibraryFile(files: readonly string[], name: string): string | undefined {
  const spelling = new RegExp(`^(lib)?${name}\\.(.*\\.)?(so|dylib|dll)$`)
  return files.find((file) => spelling.test(file))
}

function open(folder: string, name: string): LibraryHandle {
  const file = findLibraryFile(readdirSync(folder), name)
  if (!file) throw new ProxyError("internal", `${folder} has no ${name} library`)
  return koffi.load(join(folder, file))
}

function bind(
  library: LibraryHandle,
  name: string,
  declaration: Declaration,
): ReturnType<typeof library.func> {
  const { result, parameters } = typesOf(declaration)
  return library.func(symbolOf(name, declaration, process.platform), result, parameters)
}

/** Structs change from one release to the next, and a wrong layout would corrupt memory without any error. */
function checkVersion(library: LibraryHandle, folder: string): void {
  let version = "an older one"
  try {
    version = `v${bind(library, "llama_version", FUNCTIONS.llama.llama_version)().replace(/-dev$/, "")}`
  } catch {
    // Older releases lack the function.
  }
  if (version === LLAMA_CPP_RELEASE) return
  throw new ProxyError(
    "internal",
    `Dragoman needs llama.cpp ${LLAMA_CPP_RELEASE}, but the library in ${folder} is ${version}. ` +
      "Install Dragoman again, so that it gets the version of node-llama-cpp that it asks for.",
  )
}

/** Binds the libraries in a folder. Their backends must have been loaded already. */
export function openLibrary(folder: string): Library {
  checkVersion(open(folder, "llama"), folder)
  const functions = Object.entries(FUNCTIONS).flatMap(([libraryName, declarations]) => {
    const library = open(folder, libraryName)
    return Object.entries(declarations).map(([name, declaration]) => [name, bind(library, name, declaration)])
  })
  return Object.fromEntries(functions)
}

/** Makes a call on one of Node's worker threads, so that the event loop goes on. */
export function inBackground<Args extends unknown[], Result>(
  native: KoffiFunc<(...args: Args) => Result>,
  ...args: Args
): Promise<Result> {
  return new Promise((resolve, reject) => {
    native.async(...args, (error, result) => (error ? reject(error) : resolve(result)))
  })
}
