import { ProxyError } from "../../../adapters/internal/errors.js"
import type { LocalModelConfig } from "../../config/schema.js"
import type { Model } from "../llama/model.js"
import { ON_CPU, type Placement } from "../llama/placement.js"
import type { Machine } from "./machine.js"
import type { ModelFile } from "./model-file.js"

/** A GGUF in llama.cpp, with or without its weights. */
export interface PlacedModel {
  file: ModelFile
  native: Model
  placement: Placement
}

/** The number of GPU layers whose experts are wholly or partly on the CPU. */
function layersWithCpuExperts({ file, placement }: PlacedModel): number {
  const cpu = file.runtime.c.ggml_backend_cpu_buffer_type()
  const patterns = placement.overrides
    .filter(({ buft }) => buft === cpu)
    .map(({ pattern }) => RegExp(pattern))
  const gpuLayers = Array.from({ length: file.layers - 1 }, (_, layer) => layer).slice(
    file.layers - placement.gpuLayers,
  )
  return gpuLayers.filter((layer) => patterns.some((one) => one.test(`blk.${layer}.ffn_down_exps`))).length
}

/** Whether the CPU does more in a pass than look up each token's embedding. */
export function computesOnCpu(model: PlacedModel): boolean {
  return model.placement.gpuLayers < model.file.layers || layersWithCpuExperts(model) > 0
}

/** Whether the configuration places the weights, so that the fitter does not. */
export function isPlacedByHand(file: ModelFile, config: LocalModelConfig): boolean {
  return (
    config.gpu_layers !== undefined ||
    config.gpu_split !== undefined ||
    (file.isMixture && !!config.cpu_experts)
  )
}

function splitOf({ gpu_split }: LocalModelConfig, { gpus }: Machine): number[] {
  if (!gpu_split) return gpus.map(({ budget }) => budget)
  if (gpu_split.length > gpus.length) {
    const names = gpus.map(({ name }) => name).join(", ")
    throw new ProxyError(
      "internal",
      `its gpu_split has ${gpu_split.length} numbers, for these GPUs: ${names}`,
    )
  }
  if (!gpu_split.some(Boolean)) throw new ProxyError("internal", "its gpu_split needs a number above 0")
  return gpus.map((_, index) => gpu_split[index] ?? 0)
}

/** Puts everything on the GPUs, except what the configuration keeps off them. */
export function configuredPlacement(file: ModelFile, config: LocalModelConfig, machine: Machine): Placement {
  const { gpu_layers = file.layers, cpu_experts } = config
  if (machine.gpus.length === 0 || gpu_layers === 0) return ON_CPU
  const expertLayers = cpu_experts === true ? file.layers : Math.min(cpu_experts || 0, file.layers)
  const layers = Array.from({ length: expertLayers }, (_, layer) => layer).join("|")
  const experts = {
    pattern: `^blk\\.(${layers})\\.ffn_(up|down|gate|gate_up)_(ch)?exps`,
    buft: file.runtime.c.ggml_backend_cpu_buffer_type(),
  }
  return {
    gpuLayers: Math.min(gpu_layers, file.layers),
    split: splitOf(config, machine),
    overrides: file.isMixture && expertLayers > 0 ? [experts] : [],
  }
}

/** Which GPUs hold what, for the log. Undefined if they hold nothing. */
export function describePlacement(model: PlacedModel, { gpus }: Machine): string | undefined {
  const { file, placement } = model
  if (placement.gpuLayers === 0) return undefined
  const isUsed = (index: number): boolean => gpus.length === 1 || Boolean(placement.split[index])
  const names = gpus.filter((_, index) => isUsed(index)).map(({ name }) => name)
  const backend = file.runtime.gpu ? ` (${file.runtime.gpu})` : ""
  const cpuExperts = layersWithCpuExperts(model)
  const experts = cpuExperts > 0 ? `, with the experts of ${cpuExperts} on the CPU` : ""
  return `${names.join(" and ")}${backend}, ${placement.gpuLayers} of ${file.layers} layers${experts}`
}
