import type { EmbeddingRequest, InternalRequest, RerankRequest } from "../../adapters/internal/request.js"
import type { EmbeddingResponse, Ranking } from "../../adapters/internal/response.js"
import type { LocalModel } from "../../adapters/routes.js"
import { estimateInputs } from "../../adapters/util/estimate-tokens.js"
import { type AnsweringBackend, type ForwardedReply, type ForwardedRequest, notInEngine } from "../backend.js"
import type { Config } from "../config/config.js"
import type { Store } from "../storage/store.js"
import { decodeOpenAITokens, embedAt } from "./embed.js"
import { priceOf } from "./routing/chain.js"
import type { Attempt, Generate, RoutingContext, Stage } from "./stage.js"
import { compaction } from "./stages/compaction.js"
import { fallback, withFallback } from "./stages/fallback.js"
import { checkLimits, limits } from "./stages/limits.js"
import { FORWARDED_ESTIMATE, quota, reserve } from "./stages/quota.js"
import { retry, withRetries } from "./stages/retry.js"
import { rounds } from "./stages/rounds.js"
import { route } from "./stages/route.js"
import { search } from "./stages/search.js"
import { settings } from "./stages/settings.js"

/** What every generation passes on its way to a backend, in this order. */
function stages(config: Config, store: Store): Stage[] {
  return [
    limits(config.limits),
    route,
    quota(store),
    fallback,
    compaction,
    search,
    settings,
    rounds(store),
    retry,
  ]
}

/** Everything that a model can be asked. */
export interface Gateway {
  generate: Generate
  countTokens(request: InternalRequest, context: RoutingContext): Promise<number>
  embed(request: EmbeddingRequest, context: RoutingContext): Promise<EmbeddingResponse>
  rerank(request: RerankRequest, context: RoutingContext): Promise<Ranking>
  forward(request: ForwardedRequest, context: RoutingContext): Promise<ForwardedReply>
  local(context: RoutingContext): LocalModel
}

/** Reports a try at the chain's first backend. */
export function reportAttempt({ chain: { first }, emit }: RoutingContext): void {
  const { name, id } = first.backend
  emit({ type: "attempt", backend: name, backendId: id, model: first.model, price: priceOf(first) })
}

/** Reports a try at the chain's first backend, and returns that backend. */
function startAttempt(context: RoutingContext): AnsweringBackend {
  const { backend } = context.chain.first
  if (backend.kind === "delegated") throw new Error(`No middleware took the request for ${backend.name}`)
  reportAttempt(context)
  return backend
}

/** The fallback and retry of the stages, for a call that has one result and no stream. */
function withFailover<Result>(
  context: RoutingContext,
  request: InternalRequest | undefined,
  attempt: Attempt<Result>,
): Promise<Result> {
  return withFallback(context, (remaining) => withRetries(remaining, request, attempt))
}

export function createGateway(config: Config, store: Store): Gateway {
  const callBackend: Generate = (request, context) => startAttempt(context).generate(request, context)
  /** Embeddings and rankings use input tokens only. */
  async function encode<Result extends { inputTokens?: number }>(
    inputs: (string | number[])[],
    context: RoutingContext,
    attempt: Attempt<Result>,
  ): Promise<Result> {
    const estimate = estimateInputs(inputs)
    await reserve(store, context, () => ({ inputTokens: estimate, answers: 0 }))
    context.emit({ type: "usage", usage: { inputTokens: estimate, outputTokens: 0 }, estimated: true })
    const result = await withFailover(context, undefined, attempt)
    context.emit({ type: "usage", usage: { inputTokens: result.inputTokens ?? 0, outputTokens: 0 } })
    return result
  }

  return {
    generate: stages(config, store).reduceRight((next, stage) => stage(next), callBackend),
    countTokens(request, context) {
      checkLimits(request, context.bodySize, config.limits)
      return withFailover(context, request, (tried) => startAttempt(tried).countTokens(request, tried))
    },
    async embed(asked, context) {
      const decodes = config.server.embedding_tokens === "openai"
      const request = decodes ? await decodeOpenAITokens(asked, context.chain.first.backend) : asked
      return encode(request.inputs, context, (tried) => embedAt(startAttempt(tried), request, tried))
    },
    rerank: (request, context) =>
      encode(
        request.documents.map((document) => request.query + document),
        context,
        (tried) => startAttempt(tried).rerank(request, tried),
      ),
    async forward(request, context) {
      await reserve(store, context, () => FORWARDED_ESTIMATE)
      return withFailover(context, undefined, (tried) => startAttempt(tried).forward(request, tried))
    },
    local(context) {
      const backend = startAttempt(context)
      if (backend.kind === "remote") throw notInEngine()
      return backend.local(context)
    },
  }
}
