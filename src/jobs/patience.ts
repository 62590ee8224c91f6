import type { ProxyError } from "../../adapters/internal/errors.js"
import { hasGivenWay } from "../caller.js"
import { retryAfterMs } from "../util/retry-after.js"

const BACK_OFF_MS = { first: 1000, most: 60_000 }
/** A provider also answers 429 to a request that is too large for its limit, which no wait would mend. */
const MOST_BUSY_RETRIES = 100

/** Decides whether a job's request that has failed is sent again. One belongs to one request. */
export class Patience {
  #busyRetries = 0
  #outageRetries = 0

  constructor(
    /** A refusal that names a later time is reported at once. */
    private readonly untilMs: number,
    /** How often it waits for a backend that is unreachable or overloaded. */
    private readonly mostOutageRetries: number,
  ) {}

  /** The wait before the next try, or `undefined` if the error is the request's result. */
  waitAfter(error: ProxyError): number | undefined {
    if (hasGivenWay(error)) return 0
    const { kind, details } = error
    const askedMs = retryAfterMs(details.retryAfter)
    if (details.code === "insufficient_quota" || Date.now() + askedMs > this.untilMs) return undefined
    const mayRetry =
      kind === "rate-limit" || details.failure === "busy"
        ? this.#busyRetries++ < MOST_BUSY_RETRIES
        : (kind === "overloaded" || kind === "unreachable") && this.#outageRetries++ < this.mostOutageRetries
    if (!mayRetry) return undefined
    const backOffMs = BACK_OFF_MS.first * 2 ** (this.#busyRetries + this.#outageRetries - 1)
    return Math.max(askedMs, Math.min(backOffMs, BACK_OFF_MS.most))
  }
}
