import { extraFields } from "../../internal/extra.js"
import type { InternalResponse, Usage } from "../../internal/response.js"
import { verbatim } from "../../util/vendor-types.js"
import { CHAT } from "./protocol.js"
import type { ReplyTimings, Speeds } from "./types.js"

function perSecond(tokens: number, ms: number): number {
  return ms > 0 ? (tokens * 1000) / ms : 0
}

/** llama-server's `timings`. */
export function writeTimings(usage: Partial<Usage> = {}): ReplyTimings {
  const { inputTokens = 0, outputTokens = 0, cacheReadTokens = 0, prefillMs = 0, decodeMs = 0 } = usage
  const computed = inputTokens - cacheReadTokens
  return {
    cache_n: cacheReadTokens,
    prompt_n: computed,
    prompt_ms: prefillMs,
    prompt_per_token_ms: computed && prefillMs / computed,
    prompt_per_second: perSecond(computed, prefillMs),
    predicted_n: outputTokens,
    predicted_ms: decodeMs,
    predicted_per_token_ms: outputTokens && decodeMs / outputTokens,
    predicted_per_second: perSecond(outputTokens, decodeMs),
  }
}

/** For OpenAI's routes, which have `timings` only if the backend measured them. A provider's own stay as they came. */
export function measuredTimings({
  usage,
  extra,
}: Pick<InternalResponse, "usage" | "extra">): ReplyTimings | undefined {
  const own = extraFields(CHAT, extra).timings
  if (own) return verbatim(own)
  return usage?.decodeMs === undefined ? undefined : writeTimings(usage)
}

export function speeds(usage: Usage): Speeds | undefined {
  if (usage.prefillMs === undefined || usage.decodeMs === undefined) return undefined
  const timings = writeTimings(usage)
  return {
    prefill_tokens_per_s: timings.prompt_per_second,
    decode_tokens_per_s: timings.predicted_per_second,
    num_prefill_tokens: timings.prompt_n,
  }
}
