import type { ProxyError } from "../../adapters/internal/errors.js"
import type { ListedKey } from "../config/provider.js"
import { rank } from "../util/rendezvous.js"
import { retryAfterMs } from "../util/retry-after.js"

const MINUTE_MS = 60_000
/** How long a key goes unused after each status. A 429's `Retry-After` replaces this. */
const COOL_DOWN_MS: Record<number, number> = { 401: 5 * MINUTE_MS, 402: 5 * MINUTE_MS, 429: MINUTE_MS / 2 }
const LONGEST_COOL_DOWN_MS = 60 * MINUTE_MS

/** Google answers a bad key with a 400, and Bedrock with a 403. Anthropic answers 400 when the credit is spent. */
const AS_401 = /API key (not valid|expired)|make sure your API key is valid|credit balance is too low/i

function coolDownFor(error: ProxyError): number | undefined {
  const status =
    (error.status === 400 || error.status === 403) && AS_401.test(error.message) ? 401 : error.status
  const asked = status === 429 ? retryAfterMs(error.details.retryAfter) : 0
  return asked > 0 ? Math.min(asked, LONGEST_COOL_DOWN_MS) : COOL_DOWN_MS[status]
}

/** A provider's keys. Each conversation has its own order of them, so that its prompt cache stays with one. */
export class KeyRotation {
  readonly #coolsUntil = new Map<ListedKey, number>()

  constructor(private readonly keys: readonly ListedKey[]) {}

  /** If every key is cooling down, it is the one whose cool-down ends first: the provider may accept it already. */
  choose(conversation = 0): ListedKey {
    const now = Date.now()
    const readyAt = (key: ListedKey): number => Math.max(this.#coolsUntil.get(key) ?? 0, now)
    const ranked = rank(this.keys, ({ variable }) => variable, conversation)
    return ranked.reduce((best, key) => (readyAt(key) < readyAt(best) ? key : best))
  }

  /** Starts a key's cool-down, if the error is about the key. Returns whether it did and another key is ready. */
  refused(key: ListedKey, error: ProxyError): boolean {
    const coolDown = coolDownFor(error)
    if (coolDown === undefined) return false
    const now = Date.now()
    this.#coolsUntil.set(key, now + coolDown)
    return this.keys.some((other) => (this.#coolsUntil.get(other) ?? 0) <= now)
  }
}
