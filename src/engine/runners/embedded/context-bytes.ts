import { GgmlType, type LlamaModel } from "node-llama-cpp"
import type { LocalModelConfig } from "../../../config/schema.js"
import type { ContextShape } from "./fit-context.js"
import { BATCH_SIZE, KV_TYPES } from "./load.js"

/** This estimate is arithmetic. The library's newer one builds a context, and takes real memory to do so. */
export function estimateContextBytes(
  model: LlamaModel,
  config: LocalModelConfig,
  shape: ContextShape,
): number {
  const kvType = GgmlType[KV_TYPES[config.kv_type ?? "f16"]]
  const { cpuRam, gpuVram } = model.fileInsights.estimateContextResourceRequirements({
    ...shape,
    modelGpuLayers: 0,
    batchSize: BATCH_SIZE,
    flashAttention: model.defaultContextFlashAttention !== false,
    kvCacheKeyType: kvType,
    kvCacheValueType: kvType,
  })
  return cpuRam + gpuVram
}
