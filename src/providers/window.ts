import { LRUCache } from "lru-cache"
import type { Losses } from "../../adapters/internal/losses.js"
import type { InternalRequest } from "../../adapters/internal/request.js"
import { estimateTokens } from "../../adapters/util/estimate-tokens.js"
import type { ModelFacts } from "../catalog/facts.js"

/** Of the window. A prompt that leaves less is for the provider to refuse, so that the client compacts. */
export const LEAST_ANSWER = 1 / 16

/** Agents ask for answers of 32,000 tokens, and some servers refuse that where the window has no such room. */
export function fitAnswer(request: InternalRequest, window: number, losses: Losses): InternalRequest {
  const { maxTokens = 0 } = request.settings
  // Anthropic refuses a cap that is not above the thinking's budget.
  const least = Math.ceil(window * LEAST_ANSWER + (request.reasoning?.budget ?? 0))
  if (maxTokens <= least) return request
  const room = Math.max(window - estimateTokens(request), least)
  if (maxTokens <= room) return request
  losses.add("max_tokens", "changed", "out-of-range")
  return { ...request, settings: { ...request.settings, maxTokens: room } }
}

const SMALLEST = 8192
const USUAL_ANSWER = 4096
const LONGEST_ANSWER = 16_384
/** As long as Ollama keeps a model loaded. */
const KEPT_MS = 5 * 60_000

/**
 * The windows to ask Ollama for. Another size makes it load the model again, so the sizes are powers of two, and a
 * model's window does not shrink while it is in use.
 */
export class Windows {
  readonly #current = new LRUCache<string, number>({ max: 1000, ttl: KEPT_MS })

  /** `least` is for a prompt that has proved longer than its estimate. */
  choose(model: string, request: InternalRequest, facts: ModelFacts, least = 0): number {
    const { context = Number.POSITIVE_INFINITY, leastWindow = 0 } = facts
    const answer = Math.min(request.settings.maxTokens ?? USUAL_ANSWER, LONGEST_ANSWER)
    const needed = Math.max(estimateTokens(request) + answer, least)
    const current = Math.max(this.#current.get(model) ?? 0, leastWindow)
    return Math.min(
      current >= needed ? current : Math.max(2 ** Math.ceil(Math.log2(needed)), SMALLEST),
      context,
    )
  }

  /** Only a size that has served a request is kept, so that one which does not fit in memory fails no other. */
  served(model: string, window: number): void {
    this.#current.set(model, window)
  }
}
