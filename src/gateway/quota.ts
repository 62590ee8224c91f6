import { ProxyError } from "../../adapters/internal/errors.js"
import type { Caller } from "../caller.js"
import type { Store } from "../storage/store.js"
import { DAY_MS, dayOf } from "../storage/usage.js"

function quotaError(what: string, waitMs: number): ProxyError {
  return new ProxyError("rate-limit", `This key has used its ${what}.`, {
    retryAfter: String(Math.ceil(waitMs / 1000)),
  })
}

/** A request's tokens are known only once it has ended, so the one that crosses the day's limit is still served. */
export async function checkQuota(
  { name, requestsPerMinute, tokensPerDay }: Caller,
  store: Store,
): Promise<void> {
  if (tokensPerDay) {
    const now = Date.now()
    const rows = (await store.usage(dayOf(now))).filter(({ key }) => key === name)
    if (rows.reduce((sum, row) => sum + row.input_tokens + row.output_tokens, 0) >= tokensPerDay)
      throw quotaError(
        `${tokensPerDay} tokens for today, which ends at midnight UTC`,
        DAY_MS - (now % DAY_MS),
      )
  }
  const waitMs = requestsPerMinute ? await store.admit(name, requestsPerMinute) : 0
  if (waitMs > 0) throw quotaError(`${requestsPerMinute} requests for this minute`, waitMs)
}
