import type { EmbeddingRequest } from "../../adapters/internal/request.js"
import type { EmbeddingResponse } from "../../adapters/internal/response.js"

/** Embeds more texts than a provider takes at once. The batches go one after another, to stay within its rate limit. */
export async function embedInBatches(
  request: EmbeddingRequest,
  most: number | undefined,
  embed: (batch: EmbeddingRequest) => Promise<EmbeddingResponse>,
): Promise<EmbeddingResponse> {
  const { inputs } = request
  if (most === undefined || inputs.length <= most) return embed(request)
  const whole: EmbeddingResponse = { vectors: [] }
  for (let at = 0; at < inputs.length; at += most) {
    const { vectors, inputTokens } = await embed({ ...request, inputs: inputs.slice(at, at + most) })
    whole.vectors = whole.vectors.concat(vectors)
    if (inputTokens !== undefined) whole.inputTokens = (whole.inputTokens ?? 0) + inputTokens
  }
  return whole
}
