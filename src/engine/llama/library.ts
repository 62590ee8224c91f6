import koffi, { type KoffiFunc, type LibraryHandle } from "koffi"
import { ProxyError } from "../../../adapters/internal/errors.js"
import { LLAMA_CPP_RELEASE } from "../../models/llama-server/installed.js"
import { CORE_LIBRARIES, libraryPath } from "../../models/llama-server/library-files.js"
import { type Declaration, FUNCTIONS, symbolOf, typesOf } from "./functions.js"
import "./structs.js"

type Declarations = Record<string, Declaration>

/** Declared functions, ready to call. Each call blocks, unless it is made through `inBackground`. */
export type Bound<Functions extends Declarations> = {
  [Name in keyof Functions]: KoffiFunc<NonNullable<Functions[Name]["signature"]>>
}

/** llama.cpp's C interface. */
export type Library = Bound<typeof FUNCTIONS.llama & typeof FUNCTIONS.ggml & (typeof FUNCTIONS)["ggml-base"]>

function open(folder: string, name: string, options = {}): LibraryHandle {
  const file = libraryPath(folder, name)
  if (!file) throw new ProxyError("internal", `${folder} has no ${name} library`)
  return koffi.load(file, options)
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

/** Binds the functions of one of a folder's libraries. */
export function bindLibrary<Functions extends Declarations>(
  folder: string,
  libraryName: string,
  functions: Functions,
): Bound<Functions> {
  const library = open(folder, libraryName)
  const bound = Object.entries(functions).map(([name, declared]) => [name, bind(library, name, declared)])
  return Object.fromEntries(bound)
}

/** koffi unloads a library once nothing refers to it. */
export const keptLoaded: LibraryHandle[] = []

/** Loads the libraries in a folder, without their backends, and binds them. */
export function openLibrary(folder: string): Library {
  // In order, since Windows would look for a library's dependencies on the PATH before it looks beside it.
  keptLoaded.push(...CORE_LIBRARIES.map((name) => open(folder, name)))
  checkVersion(open(folder, "llama"), folder)
  // A backend from another folder loads its own copy of ggml-base. On Linux, making ours global has it call ours
  // instead.
  keptLoaded.push(open(folder, "ggml-base", { global: true }))
  return {
    ...bindLibrary(folder, "llama", FUNCTIONS.llama),
    ...bindLibrary(folder, "ggml", FUNCTIONS.ggml),
    ...bindLibrary(folder, "ggml-base", FUNCTIONS["ggml-base"]),
  }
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
