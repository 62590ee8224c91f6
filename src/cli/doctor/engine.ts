import { messageOf } from "../../../adapters/internal/errors.js"
import type { Hardware } from "../../engine/hardware.js"
import { backendToPull, chooseBuild } from "../../models/llama-server/builds.js"
import { LLAMA_CPP_RELEASE, pulledFolder } from "../../models/llama-server/installed.js"
import { filesIn } from "../../models/llama-server/library-files.js"
import { detectSystem, type System } from "../../models/llama-server/system.js"
import { askEngine } from "../ask-engine.js"
import { backendName, describeDevice, pullCommand } from "../describe-engine.js"
import { type Finding, findingsAbout } from "./finding.js"

export function checkLibraries({ folder, readsImages, faults }: Hardware, system: System): Finding {
  const { ok, warn } = findingsAbout("engine")
  const running = `llama.cpp ${LLAMA_CPP_RELEASE} runs from ${folder}`
  if (readsImages) return ok(`${running}, and can read images`)
  if (!faults.pulled) return ok(`${running}; to read images, it needs "${pullCommand(system)}"`)
  return warn(
    `${running}, and cannot read images, because the pulled libraries do not load: ${faults.pulled}`,
    `Run: ${pullCommand(system)}`,
  )
}

/** `pulledFiles` are the names in the folder of `dragoman pull llama-server`. */
export function checkGpu(hardware: Hardware, system: System, pulledFiles: readonly string[]): Finding {
  const { ok, warn } = findingsAbout("GPU")
  const { gpu, faults } = hardware
  const running = `models run on ${describeDevice(hardware)}`
  const toPull = backendToPull(system, pulledFiles, gpu)
  if (toPull) {
    const why =
      toPull === gpu?.kind
        ? "that build is too new for this driver or card"
        : `${backendName(toPull)} is likely to be quicker`
    return warn(
      `${running}; ${why}`,
      `Run "dragoman pull llama-server", which gets a ${backendName(toPull)} build that suits this machine.`,
    )
  }
  const best = chooseBuild(system).gains
  if (best && gpu?.kind !== best)
    return warn(
      `${running}; ${backendName(best)} cannot be used: ${faults[best] ?? "its backend is not installed"}`,
      best === "cuda"
        ? "Install NVIDIA's driver again, and Dragoman without --omit=optional."
        : "Put ROCm's libraries on the system's library path.",
    )
  if (system.nvidia && gpu?.kind !== "cuda")
    return warn(
      `${running}; no CUDA build suits this system and its driver, which has CUDA ${system.nvidia.cuda}`,
      "Update NVIDIA's driver. docs/gpus.md lists what each build needs.",
    )
  if (!gpu && system.hasRenderNode)
    return warn(
      `${running}; there is a GPU, but Vulkan cannot be used: ${faults.vulkan ?? "its backend is not installed"}`,
      faults.vulkan
        ? "Install the GPU's Vulkan driver, such as the package mesa-vulkan-drivers."
        : `Run: ${pullCommand(system)}`,
    )
  return ok(gpu ? running : `none found; ${running}`)
}

/** `needed` says whether any model uses the embedded engine. If none does, a failure is only a warning. */
export async function checkEngine(needed: boolean): Promise<{ hardware?: Hardware; findings: Finding[] }> {
  try {
    const [hardware, system] = await Promise.all([askEngine("detectHardware", null), detectSystem()])
    const findings = [checkLibraries(hardware, system), checkGpu(hardware, system, filesIn(pulledFolder()))]
    return { hardware, findings }
  } catch (error) {
    const { warn, fail } = findingsAbout("engine")
    const advice =
      "Install Dragoman again on this machine. Providers, and models with a command, work without it."
    return { findings: [(needed ? fail : warn)(messageOf(error), advice)] }
  }
}
