import type { EmbeddingRequest } from "../../adapters/internal/request.js"
import type { EmbeddingResponse } from "../../adapters/internal/response.js"
import type { Quirks } from "../../adapters/transform/quirks.js"

type Inputs = EmbeddingRequest["inputs"]

/** Errs on the high side, since a batch that is too large is refused: two ASCII characters, or one other, to a token. */
function mostTokensIn(input: Inputs[number]): number {
  if (typeof input !== "string") return input.length
  const others = input.replace(/\p{ASCII}+/gu, "").length
  return (input.length - others) / 2 + others
}

function split(inputs: Inputs, { max_inputs = Infinity, max_batch_tokens }: Quirks): Inputs[] {
  const batches: Inputs[] = []
  let room = 0
  for (const input of inputs) {
    const tokens = max_batch_tokens ? mostTokensIn(input) : 0
    const last = batches.at(-1)
    if (last && last.length < max_inputs && tokens <= room) last.push(input)
    else {
      batches.push([input])
      room = max_batch_tokens ?? 0
    }
    room -= tokens
  }
  return batches
}

/** Embeds more texts than a provider takes at once. The batches go one after another, to stay within its rate limit. */
export async function embedInBatches(
  request: EmbeddingRequest,
  quirks: Quirks,
  embed: (batch: EmbeddingRequest) => Promise<EmbeddingResponse>,
): Promise<EmbeddingResponse> {
  const batches = split(request.inputs, quirks)
  if (batches.length <= 1) return embed(request)
  const whole: EmbeddingResponse = { vectors: [] }
  for (const inputs of batches) {
    const { vectors, inputTokens } = await embed({ ...request, inputs })
    whole.vectors = whole.vectors.concat(vectors)
    if (inputTokens !== undefined) whole.inputTokens = (whole.inputTokens ?? 0) + inputTokens
  }
  return whole
}
