import type { ProxyError } from "../../adapters/internal/errors.js"
import type { ListedKey } from "../config/provider.js"
import { rank } from "../util/rendezvous.js"
import { retryAfterMs } from "../util/retry-after.js"

const MINUTE_MS = 60_000
/** How long a key rests after each status. A 429 that says how long to wait rests for that long. */
const REST_MS: Record<number, number> = { 401: 5 * MINUTE_MS, 402: 5 * MINUTE_MS, 429: MINUTE_MS / 2 }
const LONGEST_REST_MS = 60 * MINUTE_MS

/** Google answers a bad key with a 400, and Bedrock with a 403. Anthropic answers 400 when the credit is spent. */
const AS_401 = /API key (not valid|expired)|make sure your API key is valid|credit balance is too low/i

function restFor(error: ProxyError): number | undefined {
  const status =
    (error.status === 400 || error.status === 403) && AS_401.test(error.message) ? 401 : error.status
  const asked = status === 429 ? retryAfterMs(error.details.retryAfter) : 0
  return asked > 0 ? Math.min(asked, LONGEST_REST_MS) : REST_MS[status]
}

/** A provider's keys. Each conversation has its own order of them, so that its prompt cache stays with one. */
export class KeyList {
  readonly #restsUntil = new Map<ListedKey, number>()

  constructor(private readonly keys: readonly ListedKey[]) {}

  /** If every key rests, it is the one that wakes first: the provider may take it again already. */
  choose(conversation = 0): ListedKey {
    const now = Date.now()
    const wakesAt = (key: ListedKey): number => Math.max(this.#restsUntil.get(key) ?? 0, now)
    const ranked = rank(this.keys, ({ variable }) => variable, conversation)
    return ranked.reduce((best, key) => (wakesAt(key) < wakesAt(best) ? key : best))
  }

  /** Rests a key, if the error is about the key. Returns whether it did, and another key is awake. */
  refused(key: ListedKey, error: ProxyError): boolean {
    const rest = restFor(error)
    if (rest === undefined) return false
    const now = Date.now()
    this.#restsUntil.set(key, now + rest)
    return this.keys.some((other) => (this.#restsUntil.get(other) ?? 0) <= now)
  }
}
