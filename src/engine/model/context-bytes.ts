import type { LocalModelConfig } from "../../config/schema.js"
import { CONSTANTS } from "../llama/structs.js"
import type { ModelFile } from "./model-file.js"

// These estimates are arithmetic. node-llama-cpp's newer ones build a context, and take real memory to do so.

/** `share` is a value's size next to a 16-bit float's. */
export const KV_TYPES = {
  f16: { id: CONSTANTS.GGML_TYPE_F16, share: 1 },
  q8_0: { id: CONSTANTS.GGML_TYPE_Q8_0, share: 34 / 64 },
  q4_0: { id: CONSTANTS.GGML_TYPE_Q4_0, share: 18 / 64 },
}

/** Longer than any sliding window, so that only the layers that attend to everything grow past it. */
const LONG_CONTEXT = 65_536
const FLOAT_BYTES = 4

export interface Bytes {
  ram: number
  vram: number
}

/** What the parts of a context take. */
export interface ContextCosts {
  /** One token in the KV cache. */
  token: Bytes
  /** One sequence's recurrent state and sliding window. A snapshot or a checkpoint takes as much. */
  state: Bytes
  /** The working memory for one token of a batch, without its attention mask. */
  batchToken: number
}

export function contextCosts(file: ModelFile, config: LocalModelConfig, gpuLayers: number): ContextCosts {
  function cacheBytes(contextSize: number, sequences: number): Bytes {
    const { cpuRam, gpuVram } = file.insights.estimateContextResourceRequirements({
      contextSize,
      sequences,
      modelGpuLayers: gpuLayers,
      batchSize: 1,
      flashAttention: true,
      includeGraphOverhead: false,
    })
    return { ram: cpuRam, vram: gpuVram }
  }
  const [one, longer, two] = [
    cacheBytes(LONG_CONTEXT, 1),
    cacheBytes(2 * LONG_CONTEXT, 1),
    cacheBytes(LONG_CONTEXT, 2),
  ]
  const each = (cost: (kind: keyof Bytes) => number): Bytes => ({ ram: cost("ram"), vram: cost("vram") })
  const { share } = KV_TYPES[config.kv_type ?? "f16"]
  const width = file.number("ARCH.embedding_length") ?? 0
  const expertsWidth =
    (file.number("ARCH.expert_used_count") ?? 0) *
    (width + (file.number("ARCH.expert_feed_forward_length") ?? 0))
  const feedForwardWidth = Math.max(file.number("ARCH.feed_forward_length") ?? 4 * width, expertsWidth)
  // Two sequences hold as many tokens as one of twice the length, and one state more.
  const state = each((kind) => Math.max(0, two[kind] - longer[kind]))
  // A sliding window's cache also holds the whole batch.
  const windowToken = (state.ram + state.vram) / (file.insights.swaSize || Number.POSITIVE_INFINITY)
  return {
    token: each((kind) => (share * (longer[kind] - one[kind])) / LONG_CONTEXT),
    state,
    batchToken: FLOAT_BYTES * (3 * feedForwardWidth + 8 * width) + windowToken,
  }
}

/** All the memory of a context in which each sequence has a window of its own. */
export function estimateContextBytes(
  file: ModelFile,
  config: LocalModelConfig,
  { contextSize, sequences }: { contextSize: number; sequences: number },
): number {
  const { token, state, batchToken } = contextCosts(file, config, 0)
  return sequences * (contextSize * token.ram + state.ram) + 512 * (batchToken + 2 * contextSize)
}
