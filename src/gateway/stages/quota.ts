import { type ErrorDetails, ProxyError } from "../../../adapters/internal/errors.js"
import type { InternalRequest } from "../../../adapters/internal/request.js"
import { estimateTokens } from "../../../adapters/util/estimate-tokens.js"
import type { Caller } from "../../caller.js"
import { listMedia } from "../../media/media-parts.js"
import { formatDollars, mostAt } from "../../price.js"
import type { Amount, Refusal } from "../../storage/reservations.js"
import type { Store } from "../../storage/store.js"
import { nextDayAfter, nextMonthAfter } from "../../storage/usage.js"
import { reserveForLine } from "../reserve-for-line.js"
import { priceOf, type ServedModel } from "../routing/chain.js"
import type { RoutingContext, Stage } from "../stage.js"
import { readFirstBatch, resume } from "../started-stream.js"

/** What is reserved for an answer that has no cap. A budget reserves the model's longest answer, if that is known. */
const UNCAPPED_OUTPUT = 4096
/** The requests that hold a key's tokens or dollars usually end within this time. */
const RESERVED_WAIT_MS = 5000
/** In base64. A page of 30 KB is then 2,000 tokens. */
const PDF_CHARACTERS_PER_TOKEN = 20
/** No model's window holds more. */
const MOST_PDF_TOKENS = 1_000_000

/** What is known of a request's size before it runs. */
export interface Estimate {
  inputTokens: number
  /** None for embeddings. */
  answers: number
  /** For each answer. */
  maxTokens?: number
  /** What the request's earlier rounds have used. */
  used?: Amount
}

/** The size of audio or of an image says nothing about its tokens, so it is taken for one answer with no cap. */
export const FORWARDED_ESTIMATE: Estimate = { inputTokens: 0, answers: 1 }

/** Reserves what a request is likely to use, so that parallel requests cannot get round a key's limits. */
export function quota(store: Store): Stage {
  return (next) => (request, context) => {
    if (!hasQuota(context.caller)) return next(request, context)
    return resume(async () =>
      readFirstBatch(next(request, await reserve(store, context, () => estimateOf(request)))),
    )
  }
}

function hasQuota({ tokensPerDay, dollarsPerMonth }: Caller): boolean {
  return tokensPerDay !== undefined || dollarsPerMonth !== undefined
}

/** A PDF's pages are unknown until it is read, so its size stands for them. */
function documentTokens(request: InternalRequest): number {
  let characters = 0
  for (const {
    part: { source },
  } of listMedia(request))
    if (source.type === "base64" && source.mediaType === "application/pdf") characters += source.data.length
  return Math.min(Math.ceil(characters / PDF_CHARACTERS_PER_TOKEN), MOST_PDF_TOKENS)
}

export function estimateOf(request: InternalRequest): Estimate {
  const { maxTokens, choices = 1 } = request.settings
  return {
    inputTokens: estimateTokens(request) + documentTokens(request),
    answers: choices * (request.prompt?.inputs.length ?? 1),
    maxTokens,
  }
}

/** Clients may ask for any `max_tokens`, such as -1 for no cap. A model's `overrides` may replace it. */
function outputOf(
  { answers, maxTokens: asked }: Estimate,
  { configured }: ServedModel,
  modelLimit?: number,
): number {
  const unlessOverridden = asked ?? configured?.defaults?.settings.maxTokens
  // An override of `max_tokens = 0` is `undefined` here, and lifts the client's cap.
  const { maxTokens = 0 } = { maxTokens: unlessOverridden, ...configured?.overrides?.settings }
  if (maxTokens <= 0) return answers * (modelLimit ?? UNCAPPED_OUTPUT)
  return answers * Math.min(maxTokens, modelLimit ?? Number.MAX_SAFE_INTEGER)
}

function dollarsAt(target: ServedModel, estimate: Estimate): number {
  const price = priceOf(target)
  const modelLimit = target.backend.kind === "remote" ? target.backend.maxOutput : undefined
  return price ? mostAt(price, estimate.inputTokens, outputOf(estimate, target, modelLimit)) : 0
}

function limitError(message: string, waitMs: number, details?: ErrorDetails): ProxyError {
  return new ProxyError("rate-limit", message, { ...details, retryAfter: String(Math.ceil(waitMs / 1000)) })
}

function quotaError({ unit, by }: Refusal, { tokens, dollars = 0 }: Partial<Amount>): ProxyError {
  const isBudget = unit === "dollars"
  const limit = isBudget ? `budget of ${formatDollars(dollars)} for this month` : `${tokens} tokens for today`
  const now = Date.now()
  const end = isBudget ? nextMonthAfter(now) : nextDayAfter(now)
  const reset = `The count resets at ${end.toISOString().replace(".000", "")}.`
  if (by === "reservations") {
    const message = `Requests in progress may use the rest of this key's ${limit}. ${reset}`
    return limitError(message, RESERVED_WAIT_MS, { failure: "none" })
  }
  const details = { code: isBudget ? "insufficient_quota" : undefined, failure: "none" } as const
  return limitError(`This key has used its ${limit}. ${reset}`, end.getTime() - now, details)
}

/**
 * Returns the context to go on with. A key that has no dollars left may still use a model that costs nothing, and
 * then loses that model's paid fallbacks. The usage listener releases the reservation when the request ends.
 */
export async function reserve(
  store: Store,
  context: RoutingContext,
  getEstimate: () => Estimate,
): Promise<RoutingContext> {
  const { id: requestId, caller, chain, signal, emit } = context
  if (!hasQuota(caller)) return context
  const estimate = getEstimate()
  const { used = { tokens: 0, dollars: 0 } } = estimate
  const targets = [chain.first, ...chain.fallbacks]
  const tokens = used.tokens + estimate.inputTokens + outputOf(estimate, chain.first)
  const dollars = used.dollars + Math.max(...targets.map((target) => dollarsAt(target, estimate)))
  const limits = {
    tokens: caller.tokensPerDay,
    dollars: isFree(...targets) ? undefined : caller.dollarsPerMonth,
  }
  const reservation = { requestId, key: caller.name, tokens, dollars }
  const startsLine = caller.givesWay && !estimate.used
  const refusal = await (startsLine
    ? reserveForLine(store, reservation, limits)
    : store.reserve(reservation, limits))
  if (refusal?.unit === "dollars" && isFree(chain.first)) {
    const fallbacks = chain.fallbacks.filter((target) => isFree(target))
    return reserve(store, { ...context, chain: { ...chain, fallbacks } }, () => estimate)
  }
  if (refusal) throw quotaError(refusal, limits)
  emit({ type: "reserved" })
  signal.throwIfAborted()
  return context
}

function isFree(...targets: ServedModel[]): boolean {
  return targets.map(priceOf).every((price) => price && mostAt(price, 1, 1) === 0)
}

/** Counts a request against `requests_per_minute`. It runs before the request is parsed, so that a refusal is cheap. */
export async function checkRate(store: Store, key: string, requestsPerMinute: number): Promise<void> {
  const waitMs = await store.admit(key, requestsPerMinute)
  if (waitMs > 0)
    throw limitError(`This key has used its ${requestsPerMinute} requests for this minute.`, waitMs)
}
