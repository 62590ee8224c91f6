import { messageOf } from "../../../adapters/internal/errors.js"
import type { Hardware } from "../../engine/diagnostics.js"
import { totalMemory } from "../../engine/memory.js"
import { size } from "../../server/terminal.js"
import { askEngine } from "../ask-engine.js"
import { type Finding, findingsAbout } from "./finding.js"

export function checkGpu({ gpu, drivers }: Hardware): Finding {
  const { ok, warn } = findingsAbout("GPU")
  if (gpu) return ok(`${gpu.names.join(", ")} (${gpu.kind}), with ${size(gpu.memory)}`)
  if (drivers.length === 0)
    return ok(`none found; models run on the CPU, in ${size(totalMemory())} of memory`)
  return warn(
    `there is a driver for ${drivers.join(" and ")}, but the engine cannot use it, so models run on the CPU`,
    'If this machine has a GPU, update its driver. "npx --no node-llama-cpp inspect gpu", in Dragoman\'s folder, says what is missing.',
  )
}

/** `needed` says whether any model uses the embedded engine. If none does, a failure is only a warning. */
export async function checkEngine(needed: boolean): Promise<{ hardware?: Hardware; findings: Finding[] }> {
  const { ok, warn, fail } = findingsAbout("engine")
  try {
    const hardware = await askEngine("detectHardware", null)
    return { hardware, findings: [ok(`llama.cpp ${hardware.release} starts`), checkGpu(hardware)] }
  } catch (error) {
    const advice =
      'Install Dragoman again on this machine, or set engine = "llama-server". Providers work without it.'
    return { findings: [(needed ? fail : warn)(messageOf(error), advice)] }
  }
}
