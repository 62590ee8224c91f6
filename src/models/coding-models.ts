// The models that `init` chooses among. Each file holds its model's draft layers, and each has a vision projector.

export interface CodingModel {
  source: string
  fileBytes: number
  projectorBytes: number
  /** KV cache bytes per token: attention layers (with the draft layer) × KV heads × head size × 2 tensors × 2 bytes. */
  tokenBytes: number
  /** For a mixture of experts: the share of its experts that one token uses. */
  activeExperts?: number
}

/** The memory for the compute buffers, the recurrent state and the process itself. */
const OVERHEAD = 1.5e9

/** The best first. */
export const CODING_MODELS: CodingModel[] = [
  {
    source: "hf:unsloth/Qwen3.8-27B-GGUF:Q4_K_M",
    fileBytes: 16.46e9,
    projectorBytes: 0.93e9,
    tokenBytes: 69_632,
  },
  {
    source: "hf:unsloth/Qwen3.6-35B-A3B-MTP-GGUF:Q4_K_M",
    fileBytes: 22.66e9,
    projectorBytes: 0.9e9,
    tokenBytes: 22_528,
    activeExperts: 8 / 256,
  },
  {
    source: "hf:unsloth/Qwen3.5-9B-MTP-GGUF:Q4_K_M",
    fileBytes: 5.87e9,
    projectorBytes: 0.92e9,
    tokenBytes: 36_864,
  },
  {
    source: "hf:unsloth/Qwen3.5-4B-MTP-GGUF:Q4_K_M",
    fileBytes: 2.83e9,
    projectorBytes: 0.67e9,
    tokenBytes: 36_864,
  },
]

/** Also finds a model by its repository without draft layers, which lacks the `-MTP` in its name. */
export function findCodingModel(source: string): CodingModel | undefined {
  const plain = (text: string): string => text.toLowerCase().replace("-mtp-", "-").replace(":ud-", ":")
  return CODING_MODELS.find((model) => plain(model.source) === plain(source))
}

export function downloadBytes({ fileBytes, projectorBytes }: CodingModel): number {
  return fileBytes + projectorBytes
}

export function memoryFor(model: CodingModel, context: number): number {
  return downloadBytes(model) + model.tokenBytes * context + OVERHEAD
}
