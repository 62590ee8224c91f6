import { estimateContextBytes } from "../../model/context-bytes.js"
import { detectHardware } from "../../model/hardware.js"
import { loadWithoutWeights } from "../../model/load.js"
import { likelyContextSize } from "../../model/model-info.js"
import type { LoadOptions, ModelNeeds } from "../../model.js"

/** What the choice of a runner depends on. It loads no weights. */
export async function readNeeds(options: LoadOptions): Promise<ModelNeeds> {
  const { bytes, config } = options
  const { file } = await loadWithoutWeights(options)
  const shape = { contextSize: likelyContextSize(file, options), sequences: config.parallel ?? 1 }
  return {
    isEncoder: file.isEncoder,
    isMixture: (file.number("ARCH.expert_count") ?? 0) > 1,
    bytes: bytes + estimateContextBytes(file, config, shape),
    gpu: config.gpu_layers === 0 ? undefined : (await detectHardware()).gpu,
  }
}
