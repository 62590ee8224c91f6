import { ProxyError } from "../../../adapters/internal/errors.js"
import { within } from "../../util/timers.js"
import { FETCH_SECONDS } from "./sources.js"

export interface Expiring<Value> {
  value: Value
  /** In milliseconds since 1970. */
  expiresAt: number
}

const RENEW_BEFORE_MS = 5 * 60_000
const PAUSE_AFTER_FAILURE_MS = 5000

/** A token or a temporary key. It is fetched once for all the requests that wait, and again before it expires. */
export class Renewed<Value> {
  #held?: Expiring<Value> & { renewAt: number; reused: boolean }
  #fetching?: Promise<Value>

  constructor(private readonly fetch: () => Promise<Expiring<Value>>) {}

  get current(): Value | undefined {
    return this.#held?.value
  }

  async get(): Promise<Value> {
    const held = this.#held
    if (!held || held.expiresAt <= Date.now()) return this.#renew()
    held.reused = true
    if (Date.now() < held.renewAt) return held.value
    // One request renews it. The others go on with the old value, and so does this one if the renewal fails.
    held.renewAt = Date.now() + PAUSE_AFTER_FAILURE_MS
    return this.#renew().catch(() => held.value)
  }

  /** Forgets a refused value. Returns whether to try again, which is pointless if that value had just been fetched. */
  drop(refused: Value): boolean {
    const held = this.#held
    if (held?.value !== refused) return true
    this.#held = undefined
    return held.reused
  }

  /** Each waiter has its own timer, because the Worker drops a fetch without an error when the request that began it ends. */
  async #renew(): Promise<Value> {
    this.#fetching ??= this.fetch().then(({ value, expiresAt }) => {
      const renewAt = expiresAt - Math.min(RENEW_BEFORE_MS, (expiresAt - Date.now()) / 2)
      this.#held = { value, expiresAt, renewAt, reused: false }
      return value
    })
    const fetching = this.#fetching
    try {
      const value = await within((FETCH_SECONDS + 1) * 1000, fetching)
      if (value !== undefined) return value
      throw new ProxyError("timeout", "The provider's credentials did not come in time")
    } finally {
      if (this.#fetching === fetching) this.#fetching = undefined
    }
  }
}
