import { messageOf, ProxyError } from "../../../adapters/internal/errors.js"
import { lookup } from "../../../adapters/util/json.js"
import { listGpuModules } from "../../models/llama-server/gpu-modules.js"
import { hasLibraries, pulledFolder } from "../../models/llama-server/installed.js"
import { requirePackagedFolder } from "../../models/llama-server/packaged.js"
import type { Hardware } from "../hardware.js"
import type { GpuBackend, LoadOptions } from "../model.js"
import { type Addon, loadAddon } from "./addon.js"
import { listGpus } from "./devices.js"
import { loadGpuModule } from "./gpu-backends.js"
import { type Library, openLibrary } from "./library.js"
import { CONSTANTS } from "./structs.js"

/** llama.cpp, started in this process. */
export interface Runtime {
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

/** The keys are ggml's names for the backends. */
const GPU_BACKENDS: Record<string, GpuBackend> = {
  CUDA: "cuda",
  ROCm: "rocm",
  Vulkan: "vulkan",
  MTL: "metal",
}

function openFolder(
  pulled: string,
  packaged: string,
): Pick<Runtime, "c" | "folder" | "mtmdFolder" | "faults"> {
  const faults: Runtime["faults"] = {}
  try {
    if (hasLibraries(pulled)) return { c: openLibrary(pulled), folder: pulled, mtmdFolder: pulled, faults }
  } catch (error) {
    faults.pulled = messageOf(error)
  }
  return { c: openLibrary(packaged), folder: packaged, faults }
}

function backendInUse(c: Library): GpuBackend | undefined {
  const [first] = listGpus(c)
  return first && lookup(GPU_BACKENDS, c.ggml_backend_reg_name(c.ggml_backend_dev_backend_reg(first.device)))
}

async function start(options: LoadOptions | undefined, pulled: string): Promise<Runtime> {
  const named = options?.config.gpu
  const isWanted = (kind: string): boolean =>
    named ? kind === named : !options?.failedGpus?.some((failed) => failed === kind)
  // Metal cannot be left unloaded, but it can be left without devices.
  if (!isWanted("metal")) process.env.GGML_METAL_DEVICES = "0"
  // Residency sets would wire a model's memory, so that macOS could not reclaim it for the user's other programs.
  process.env.GGML_METAL_NO_RESIDENCY ??= "1"
  // The user's own backend comes first, so it is the one that failed.
  if (options?.failedGpus?.length) delete process.env.GGML_BACKEND_PATH

  const packaged = requirePackagedFolder()
  const opened = openFolder(pulled, packaged)
  const { c, faults, mtmdFolder } = opened
  const addon = loadAddon(packaged, c)
  // npm's folder holds the CPU's backends, and Metal. The official release for a Mac has both built in.
  if (!c.ggml_backend_dev_by_type(CONSTANTS.GGML_BACKEND_DEVICE_TYPE_CPU))
    c.ggml_backend_load_all_from_path(packaged)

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
  return { ...opened, addon, gpu, gpuModule, mathCores: addon.getMathCores() }
}

let started: Promise<Runtime> | undefined

/** A process has one llama.cpp, so only the first call's arguments count. */
export function startRuntime(options?: LoadOptions, pulled = pulledFolder()): Promise<Runtime> {
  started ??= start(options, pulled)
  return started
}
