import { realpathSync } from "node:fs"
import { basename, dirname } from "node:path"
import { getLlama, getLlamaGpuTypes, type Llama, LlamaLogLevel } from "node-llama-cpp"
import { hasLibraries, pulledFolder } from "../../models/llama-server/installed.js"
import type { GpuBackend, LoadOptions } from "../model.js"
import { fromLlama, onErrorLogged } from "./failures.js"
import { type Library, openLibrary } from "./library.js"

/** llama.cpp, started in this process. */
export interface Runtime {
  /** node-llama-cpp, which has chosen the libraries and loaded their backends. */
  llama: Llama
  c: Library
  /** The folder of the libraries. */
  folder: string
  /** The folder that holds the `mtmd` library, which reads images, if there is one. */
  mtmdFolder?: string
  /** The GPU backend that is loaded. */
  gpu?: GpuBackend
  /** The physical cores that suit matrix arithmetic. */
  mathCores: number
}

/** node-llama-cpp does not say which package it chose. The libraries lie beside the addon that it loaded last. */
let libraryFolder = ""
const { dlopen } = process
process.dlopen = (module, file, ...flags) => {
  dlopen.call(process, module, file, ...flags)
  // On Windows, `file` has the prefix of a long path, which this takes off.
  if (basename(file) === "llama-addon.node") libraryFolder = realpathSync.native(dirname(file))
}

let startedAhead: Promise<Runtime | undefined> | undefined

/** Starts the library before a model is known. With a GPU it does not, since that would take video memory. */
export async function startRuntimeAhead(): Promise<void> {
  startedAhead = getLlamaGpuTypes("supported").then((kinds) => (kinds.some(Boolean) ? undefined : start()))
  await startedAhead
}

export async function startRuntime(options?: LoadOptions): Promise<Runtime> {
  const ready = await startedAhead
  return ready && !options?.config.gpu ? ready : start(options)
}

async function start(options?: LoadOptions): Promise<Runtime> {
  const llama = await fromLlama(
    getLlama({
      // CUDA, Metal or Vulkan, whichever has a binary that works here. Never a build from source at start-up.
      gpu: options?.config.gpu ?? { type: "auto", exclude: options?.failedGpus },
      build: "never",
      maxThreads: 0,
      progressLogs: false,
      logLevel: LlamaLogLevel.error,
      logger: (_, message) => onErrorLogged(message.trim()),
    }),
  )
  return {
    llama,
    c: openLibrary(libraryFolder),
    folder: libraryFolder,
    mtmdFolder: !llama.gpu && hasLibraries(pulledFolder()) ? pulledFolder() : undefined,
    gpu: llama.gpu || undefined,
    mathCores: llama.cpuMathCores,
  }
}
