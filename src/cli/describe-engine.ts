import { lookup } from "../../adapters/util/json.js"
import type { Hardware } from "../engine/hardware.js"
import { totalMemory } from "../engine/memory.js"
import { chooseBuild } from "../models/llama-server/builds.js"
import type { System } from "../models/llama-server/system.js"
import { size } from "../server/terminal.js"

// Descriptions of the engine that `doctor`, `init` and `pull llama-server` all print.

export const backendName = (kind: string): string =>
  lookup({ cuda: "CUDA", rocm: "ROCm", vulkan: "Vulkan", metal: "Metal" }, kind) ?? kind

export function pullCommand(system: System): string {
  return `dragoman pull llama-server${chooseBuild(system).refusal ? " --build" : ""}`
}

export function describeDevice({ gpu }: Hardware): string {
  if (!gpu) return `the CPU, in ${size(totalMemory())} of memory`
  const devices = `${gpu.names.join(", ")}, through the ${backendName(gpu.kind)} backend`
  return gpu.memory === 0 ? `${devices}, sharing the main memory` : `${devices}, with ${size(gpu.memory)}`
}
