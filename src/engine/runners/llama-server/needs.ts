import type { LoadOptions, ModelNeeds } from "../../model.js"
import { estimateContextBytes } from "../embedded/context-bytes.js"
import { isEncoder } from "../embedded/encoder.js"
import { detectHardware } from "../embedded/hardware.js"
import type { LlamaModel } from "../embedded/metadata.js"
import { numberOf } from "../embedded/metadata.js"
import { likelyContextSize, loadWithoutWeights } from "../embedded/model-info.js"

/** The architectures whose draft layers llama.cpp v0.9.0 can run. Others have such layers too, which it skips. */
const DRAFTING_ARCHITECTURES = (
  "qwen3next qwen35 qwen35moe qwen4exp cohere2moe deepseek2 deepseek32 deepseek4 deepseek41 " +
  "glm4moe glm-dsa nemotron_h_moe bailingmoe3 hy_v3 mimo2 step35 glm5-next mellum"
).split(" ")

/** A header may count draft layers whose tensors the publisher has left out, so the tensors decide. */
export function hasDraftLayers({ architecture, fileInfo: { fullTensorInfo = [] } }: LlamaModel): boolean {
  const hasTensors = fullTensorInfo.some(({ name }) => name.endsWith(".nextn.eh_proj.weight"))
  return hasTensors && DRAFTING_ARCHITECTURES.includes(architecture)
}

/** What the choice of a runner depends on. It loads no weights. */
export async function readNeeds(options: LoadOptions): Promise<ModelNeeds> {
  const { bytes, config } = options
  const model = await loadWithoutWeights(options)
  const shape = { contextSize: likelyContextSize(model, options), sequences: config.parallel ?? 1 }
  return {
    isEncoder: isEncoder(model),
    isMixture: (numberOf(model, "ARCH.expert_count") ?? 0) > 1,
    hasDraftLayers: hasDraftLayers(model),
    bytes: bytes + estimateContextBytes(model, config, shape),
    gpu: config.gpu_layers === 0 ? undefined : (await detectHardware()).gpu,
  }
}
