import type { Losses } from "../adapters/internal/losses.js"
import type { EmbeddingRequest, InternalRequest, RerankRequest } from "../adapters/internal/request.js"
import type { EmbeddingResponse, Ranking, StreamChunk } from "../adapters/internal/response.js"
import type { LocalModel, ModelCard } from "../adapters/routes.js"

export interface CallContext {
  /** Fires when the client hangs up. */
  signal: AbortSignal
  losses: Losses
  /** A backend calls `losses.assertFaithful()` before it does any work, if this is set. */
  strict: boolean
  /** Who is asking. What is kept for one caller is never shown to another. */
  caller: string
}

/** One model that can answer: in the embedded engine, or at a provider. */
export interface Backend {
  /** What `x-dragoman-backend` and the log call it. */
  readonly name: string
  /** The protocol that its provider speaks. */
  readonly protocol?: string
  generate(request: InternalRequest, context: CallContext): AsyncIterable<StreamChunk[]>
  countTokens(request: InternalRequest, context: CallContext): Promise<number>
  embed(request: EmbeddingRequest, context: CallContext): Promise<EmbeddingResponse>
  /** These are the embedded engine's alone. */
  rerank?(request: RerankRequest, context: CallContext): Promise<Ranking>
  local?(context: CallContext): LocalModel
  setLoaded?(loaded: boolean): Promise<void>
  /** `thorough` may take a moment, to read what a listing does without. */
  describe(thorough: boolean): Promise<Omit<ModelCard, "name">>
}
