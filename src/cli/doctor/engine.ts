import { messageOf } from "../../../adapters/internal/errors.js"
import { lookup } from "../../../adapters/util/json.js"
import type { Hardware } from "../../engine/hardware.js"
import { totalMemory } from "../../engine/memory.js"
import { size } from "../../server/terminal.js"
import { askEngine } from "../ask-engine.js"
import { isInstalled } from "../installed.js"
import { type Finding, findingsAbout } from "./finding.js"

const HOW_TO_GET_CUDA =
  "Install NVIDIA's CUDA Toolkit, version 13 or 12, from https://developer.nvidia.com/cuda-downloads. " +
  "The driver alone lacks the libraries that the CUDA backend needs."

function describeGpu({ kind, names, memory }: NonNullable<Hardware["gpu"]>): string {
  const backend = lookup({ cuda: "CUDA", vulkan: "Vulkan", metal: "Metal" }, kind) ?? kind
  const devices = `${names.join(", ")}, through the ${backend} backend`
  if (memory === 0) return `${devices}; it is integrated, and shares the main memory`
  return `${devices}, with ${size(memory)}${names.length > 1 ? ", not counting an integrated GPU" : ""}`
}

/** `hasNvidiaDriver` is needed because the engine sees CUDA only where the toolkit is installed too. */
export function checkGpu({ gpu, drivers }: Hardware, hasNvidiaDriver = false): Finding {
  const { ok, warn } = findingsAbout("GPU")
  const isNvidia = hasNvidiaDriver || gpu?.names.some((name) => /nvidia|geforce/i.test(name))
  if (isNvidia && gpu?.kind !== "cuda" && !drivers.includes("cuda"))
    return warn(
      `${gpu ? describeGpu(gpu) : "models run on the CPU"}; there is an NVIDIA GPU, but no CUDA`,
      HOW_TO_GET_CUDA,
    )
  const unused = gpu ? drivers.filter((kind) => kind === "cuda" && gpu.kind !== kind) : drivers
  if (unused.length > 0)
    return warn(
      `there is a driver for ${unused.join(" and ")}, but the engine cannot use it, so models run on ${gpu ? describeGpu(gpu) : "the CPU"}`,
      'If this machine has a GPU, update its driver. "npx --no node-llama-cpp inspect gpu", in Dragoman\'s folder, says what is missing.',
    )
  return ok(gpu ? describeGpu(gpu) : `none found; models run on the CPU, in ${size(totalMemory())} of memory`)
}

/** `needed` says whether any model uses the embedded engine. If none does, a failure is only a warning. */
export async function checkEngine(needed: boolean): Promise<{ hardware?: Hardware; findings: Finding[] }> {
  const { ok, warn, fail } = findingsAbout("engine")
  try {
    const hardware = await askEngine("detectHardware", null)
    return {
      hardware,
      findings: [
        ok(`llama.cpp ${hardware.release} starts`),
        checkGpu(hardware, await isInstalled("nvidia-smi")),
      ],
    }
  } catch (error) {
    const advice =
      'Install Dragoman again on this machine, or set engine = "llama-server". Providers work without it.'
    return { findings: [(needed ? fail : warn)(messageOf(error), advice)] }
  }
}
