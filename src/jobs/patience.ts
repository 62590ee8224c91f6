import type { ProxyError } from "../../adapters/internal/errors.js"
import { hasGivenWay } from "../caller.js"
import { retryAfterMs } from "../util/retry-after.js"

const BACK_OFF_MS = { first: 1000, most: 60_000 }
/** A provider also answers 429 to a request that is too large for its limit, which no wait would mend. */
const MOST_BUSY_RETRIES = 100

/** The retry policy for one request of a job. */
export class Patience {
  #busyRetries = 0
  #outageRetries = 0

  constructor(
    /** An error whose `Retry-After` lies past this time is the request's result. */
    private readonly untilMs: number,
    /** For a backend that is unreachable or overloaded. */
    private readonly mostOutageRetries: number,
  ) {}

  /** The wait before the next try, or `undefined` if the error is the request's result. */
  waitAfter(error: ProxyError): number | undefined {
    if (hasGivenWay(error)) return 0
    const { kind, details } = error
    const askedMs = retryAfterMs(details.retryAfter)
    if (details.code === "insufficient_quota" || Date.now() + askedMs > this.untilMs) return undefined
    // The key's own limits say when they will have room, and a request may wait for them any number of times.
    if (kind === "rate-limit" && details.failure === "none" && askedMs > 0) return askedMs
    const mayRetry =
      kind === "rate-limit" || details.failure === "busy"
        ? this.#busyRetries++ < MOST_BUSY_RETRIES
        : (kind === "overloaded" || kind === "unreachable") && this.#outageRetries++ < this.mostOutageRetries
    if (!mayRetry) return undefined
    const backOffMs = BACK_OFF_MS.first * 2 ** (this.#busyRetries + this.#outageRetries - 1)
    return Math.max(askedMs, Math.min(backOffMs, BACK_OFF_MS.most))
  }
}
