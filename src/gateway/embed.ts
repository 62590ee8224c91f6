import { invalid, ProxyError } from "../../adapters/internal/errors.js"
import type { EmbeddingRequest } from "../../adapters/internal/request.js"
import type { EmbeddingResponse } from "../../adapters/internal/response.js"
import { concat } from "../../adapters/util/concat-bytes.js"
import type { AnsweringBackend, Backend, RequestContext } from "../backend.js"
import { normalised } from "../util/vectors.js"

/** How much of the longest text is kept after an overflow that gives no numbers. */
const SHRINK = 0.7
/** Tokens are not spread evenly over a text, so a cut by the ratio of the counts leaves this margin. */
const MARGIN = 0.95
const MOST_CUTS = 12
/** OpenAI's own embedding models, under any provider's prefix. */
const READS_CL100K = /text-embedding-(3|ada)/

/**
 * LangChain sends texts as OpenAI's token ids, whatever the model. To any other tokenizer those are other words, so they
 * are turned back into text.
 */
export async function decodeOpenAITokens(
  request: EmbeddingRequest,
  { id, protocol }: Backend,
): Promise<EmbeddingRequest> {
  if (!request.openAiTokens || (protocol?.startsWith("openai") && READS_CL100K.test(id.model))) return request
  const { default: pieces } = await import("gpt-tokenizer/bpeRanks/cl100k_base")
  const encoder = new TextEncoder()
  function bytesOf(token: number): Uint8Array {
    const piece = pieces[token]
    if (piece !== undefined) return typeof piece === "string" ? encoder.encode(piece) : Uint8Array.from(piece)
    const advice = 'Send text, or set server.embedding_tokens = "model" if the ids are the model\'s own.'
    throw invalid("input", `${token} is not an id of OpenAI's tokenizer, cl100k_base. ${advice}`)
  }
  const inputs = request.inputs.map((input) =>
    typeof input === "string" ? input : new TextDecoder().decode(concat(input.map(bytesOf))),
  )
  return { ...request, inputs }
}

/** Cuts the longest inputs after a backend has refused them, or returns `undefined` if that cannot help. */
function shortened({ inputs }: EmbeddingRequest, error: unknown): EmbeddingRequest["inputs"] | undefined {
  if (!(error instanceof ProxyError) || error.kind !== "context-overflow") return undefined
  const { tokens } = error.details
  const longest = inputs.reduce((most, { length }) => Math.max(most, length), 0)
  const length = Math.floor(longest * (tokens ? Math.min(tokens.limit / tokens.prompt, 1) * MARGIN : SHRINK))
  if (length === 0) return undefined
  return inputs.map((input) =>
    typeof input === "string" ? input.slice(0, length).toWellFormed() : input.slice(0, length),
  )
}

async function embedTruncating(
  backend: AnsweringBackend,
  request: EmbeddingRequest,
  context: RequestContext,
  cuts = 0,
): Promise<EmbeddingResponse> {
  try {
    return await backend.embed(request, context)
  } catch (error) {
    const inputs = request.truncate && cuts < MOST_CUTS && shortened(request, error)
    if (!inputs) throw error
    return embedTruncating(backend, { ...request, inputs }, context, cuts + 1)
  }
}

/** Embeds at one backend, and does what the request asks for and the backend does not: truncation, and a vector size. */
export async function embedAt(
  backend: AnsweringBackend,
  request: EmbeddingRequest,
  context: RequestContext,
): Promise<EmbeddingResponse> {
  const response = await embedTruncating(backend, request, context)
  const { dimensions } = request
  const size = response.vectors[0]?.length
  if (!dimensions || size === undefined || size === dimensions) return response
  if (size < dimensions) throw invalid("dimensions", `must be at most ${size} for this model`)
  // Only a model that was trained for it keeps its quality when it is cut.
  context.losses.add("dimensions", "changed", "unsupported-setting")
  if (context.strict) context.losses.assertFaithful()
  return { ...response, vectors: response.vectors.map((vector) => normalised(vector.slice(0, dimensions))) }
}
