import { CODING_CONTEXT } from "./context-sizes.js"
import { DEFAULT_MODEL } from "./default-models.js"

// The models that `init` chooses among.

export interface CodingModel {
  source: string
  fileBytes: number
  /** The KV cache of one token: attention layers × KV heads × head size × 2 tensors × 2 bytes. */
  tokenBytes: number
  /** It reads too many weights for each token to be usable on a CPU. */
  needsGpu?: true
}

/** The memory for the compute buffers, the recurrent state and the process itself. */
const OVERHEAD = 1.5e9
/** How much of the main memory a model may take. The machine has an editor to run too. */
const RAM_SHARE = 0.8

/** The best first. */
export const CODING_MODELS: CodingModel[] = [
  { source: "hf:unsloth/Qwen3.8-27B-GGUF:Q4_K_M", fileBytes: 16.5e9, tokenBytes: 65_536, needsGpu: true },
  { source: "hf:unsloth/Qwen3.6-35B-A3B-GGUF:Q4_K_M", fileBytes: 22.1e9, tokenBytes: 20_480 },
  { source: "hf:unsloth/Qwen3.5-9B-GGUF:Q4_K_M", fileBytes: 5.7e9, tokenBytes: 32_768 },
  { source: DEFAULT_MODEL.source, fileBytes: 2.7e9, tokenBytes: 32_768 },
]

export function memoryFor({ fileBytes, tokenBytes }: CodingModel, context: number): number {
  return fileBytes + tokenBytes * context + OVERHEAD
}

/** The best model for this much main and video memory. Without `context`, it gets whatever window fits. */
export function chooseModel(ram: number, vram: number): (CodingModel & { context?: number }) | undefined {
  const best = CODING_MODELS.find(
    (model) => memoryFor(model, CODING_CONTEXT) <= Math.max(vram, model.needsGpu ? 0 : ram * RAM_SHARE),
  )
  if (best) return { ...best, context: CODING_CONTEXT }
  return ram >= DEFAULT_MODEL.memory ? CODING_MODELS.at(-1) : undefined
}
