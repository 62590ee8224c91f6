import { ProxyError } from "../../../adapters/internal/errors.js"
import type { InternalRequest } from "../../../adapters/internal/request.js"
import { estimateTokens } from "../../../adapters/util/estimate-tokens.js"
import type { RequestContext } from "../../backend.js"
import type { Caller } from "../../caller.js"
import type { Store } from "../../storage/store.js"
import { DAY_MS, dayOf, tokensOf } from "../../storage/usage.js"
import type { Stage } from "../stage.js"
import { readFirstBatch, resume } from "../started-stream.js"

/** What is reserved for an answer that has no cap. */
const UNCAPPED_OUTPUT = 4096
/** The requests that hold a key's tokens usually end within this time. */
const RESERVED_WAIT_MS = 5000

/** Reserves a request's likely tokens, so that parallel requests cannot get round `tokens_per_day`. */
export function quota(store: Store): Stage {
  return (next) => (request, context) => {
    if (!context.caller.tokensPerDay) return next(request, context)
    return resume(async () => {
      await reserve(store, context, () => likelyTokens(request))
      return readFirstBatch(next(request, context))
    })
  }
}

export function likelyTokens(request: InternalRequest): number {
  const { maxTokens = UNCAPPED_OUTPUT, choices = 1 } = request.settings
  return estimateTokens(request) + maxTokens * choices * (request.prompt?.inputs.length ?? 1)
}

function quotaError(message: string, waitMs: number): ProxyError {
  return new ProxyError("rate-limit", message, { retryAfter: String(Math.ceil(waitMs / 1000)) })
}

/** The usage listener releases the reservation when the request ends. `tokens` is called only for a key with a limit. */
export async function reserve(store: Store, context: RequestContext, tokens: () => number): Promise<void> {
  const { id: requestId, signal, emit } = context
  const { name: key, tokensPerDay } = context.caller
  if (!tokensPerDay) return
  if (!(await store.reserve({ requestId, key, tokens: tokens() }, tokensPerDay))) {
    const message = `Requests in progress may use the rest of this key's ${tokensPerDay} tokens for today.`
    throw quotaError(message, RESERVED_WAIT_MS)
  }
  emit({ type: "reserved" })
  signal.throwIfAborted()
}

/** Refuses a key that has reached a limit. It runs before the request is parsed, so that a refusal is cheap. */
export async function checkQuota(
  { name, requestsPerMinute, tokensPerDay }: Caller,
  store: Store,
): Promise<void> {
  const now = Date.now()
  if (tokensPerDay && tokensOf(await store.usage(dayOf(now)), name) >= tokensPerDay) {
    const message = `This key has used its ${tokensPerDay} tokens for today, which ends at midnight UTC.`
    throw quotaError(message, DAY_MS - (now % DAY_MS))
  }
  const waitMs = requestsPerMinute ? await store.admit(name, requestsPerMinute) : 0
  if (waitMs > 0)
    throw quotaError(`This key has used its ${requestsPerMinute} requests for this minute.`, waitMs)
}
