import { getLlama, type Llama, LlamaLogLevel } from "node-llama-cpp"
import { messageOf, ProxyError } from "../../../adapters/internal/errors.js"
import { lookup } from "../../../adapters/util/json.js"
import { listGpuModules } from "../../models/llama-server/gpu-modules.js"
import { hasLibraries, pulledFolder } from "../../models/llama-server/installed.js"
import { requirePackagedFolder } from "../../models/llama-server/packaged.js"
import type { Hardware } from "../hardware.js"
import type { GpuBackend, LoadOptions } from "../model.js"
import { type Addon, loadAddon } from "./addon.js"
import { listGpus } from "./devices.js"
import { onErrorLogged } from "./failures.js"
import { loadGpuModule } from "./gpu-backends.js"
import { type Library, openLibrary } from "./library.js"
import { CONSTANTS } from "./structs.js"

/** llama.cpp, started in this process. */
export interface Runtime {
  llama: Llama
  c: Library
  addon: Addon
  /** The folder of the libraries: the pulled one if there is one, or else npm's. */
  folder: string
  /** The folder that holds the `mtmd` library, which reads images, if there is one. */
  mtmdFolder?: string
  /** The GPU backend that is loaded. */
  gpu?: GpuBackend
  /** The file of that backend, unless it came with the CPU's. */
  gpuModule?: string
  /** The physical cores that suit matrix arithmetic. */
  mathCores: number
  faults: Hardware["faults"]
}

/** By the names that ggml has for them. */
const GPU_BACKENDS: Record<string, GpuBackend> = {
  CUDA: "cuda",
  ROCm: "rocm",
  Vulkan: "vulkan",
  MTL: "metal",
}

type Libraries = Pick<Runtime, "c" | "addon" | "folder" | "mtmdFolder" | "faults">

let libraries: Libraries | undefined
let started: Promise<Runtime> | undefined

function openLibraries(): Libraries {
  const [pulled, packaged] = [pulledFolder(), requirePackagedFolder()]
  const faults: Runtime["faults"] = {}
  let fromPulled: Library | undefined
  try {
    if (hasLibraries(pulled)) fromPulled = openLibrary(pulled)
  } catch (error) {
    faults.pulled = messageOf(error)
  }
  const c = fromPulled ?? openLibrary(packaged)
  const mtmdFolder = fromPulled && pulled
  return { c, addon: loadAddon(packaged, c), folder: mtmdFolder ?? packaged, mtmdFolder, faults }
}

/** npm's folder holds the CPU's backends, and Metal. The official release for a Mac has both built in. */
function loadCpuBackend(c: Library): void {
  if (!c.ggml_backend_dev_by_type(CONSTANTS.GGML_BACKEND_DEVICE_TYPE_CPU))
    c.ggml_backend_load_all_from_path(requirePackagedFolder())
}

function backendInUse(c: Library): GpuBackend | undefined {
  const [first] = listGpus(c)
  return first && lookup(GPU_BACKENDS, c.ggml_backend_reg_name(c.ggml_backend_dev_backend_reg(first.device)))
}

async function start(options?: LoadOptions): Promise<Runtime> {
  const named = options?.config.gpu
  const isWanted = (kind: string): boolean =>
    named ? kind === named : !options?.failedGpus?.some((failed) => failed === kind)
  // Metal cannot be left unloaded, but it can be left without devices.
  if (!isWanted("metal")) process.env.GGML_METAL_DEVICES = "0"
  // Residency sets would wire a model's memory, so that macOS could not reclaim it for the user's other programs.
  process.env.GGML_METAL_NO_RESIDENCY ??= "1"

  libraries ??= openLibraries()
  const { c, addon, faults, mtmdFolder } = libraries
  loadCpuBackend(c)
  let gpuModule: string | undefined
  for (const module of listGpuModules(mtmdFolder)) {
    if (listGpus(c).length > 0 || !isWanted(module.kind)) continue
    const fault = await loadGpuModule(c, module)
    if (fault) faults[module.kind] ??= fault
    else gpuModule = module.file
  }
  const gpu = backendInUse(c)
  if (named && gpu !== named)
    throw new ProxyError(
      "internal",
      `The ${named} backend, which "gpu" names, cannot be used: ${faults[named] ?? "it is not installed"}. Run: dragoman doctor`,
    )
  c.llama_backend_init()
  const llama = await getLlama({
    gpu: process.platform === "darwin" ? "auto" : false,
    build: "never",
    maxThreads: 0,
    progressLogs: false,
    logLevel: LlamaLogLevel.error,
    logger: (_, message) => onErrorLogged(message.trim()),
  })
  return { ...libraries, llama, gpu, gpuModule, mathCores: addon.getMathCores() }
}

/** Does what is the same for every model. A GPU's backend waits for the model, since it takes video memory. */
export async function startRuntimeAhead(): Promise<void> {
  libraries ??= openLibraries()
  if (process.platform !== "darwin") loadCpuBackend(libraries.c)
}

/** A process has one llama.cpp, so only the first call's options count. */
export function startRuntime(options?: LoadOptions): Promise<Runtime> {
  started ??= start(options)
  return started
}
