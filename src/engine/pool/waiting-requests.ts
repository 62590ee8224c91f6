import type { PoolEntry, PooledModel } from "./pooled-model.js"

/** A busy model that is to be evicted still takes new requests for this long, so that fewer swaps are needed. */
const BATCH_WINDOW_MS = 2000

interface Waiter {
  resolve(loaded: PoolEntry): void
  reject(error: unknown): void
}

/** The requests that wait for one model. They all get it together. */
export class WaitingRequests {
  /** The models that were chosen to make room for this one. */
  readonly victims = new Set<PooledModel>()
  /** The most models that may be loaded, counting this one. It is lowered when the load runs out of memory. */
  maxLoaded = Number.POSITIVE_INFINITY
  readonly #since = performance.now()
  readonly #waiters = new Set<Waiter>()

  /** `onEmpty` is called if every waiting client disconnects. */
  constructor(private readonly onEmpty: () => void) {}

  /** Whether these requests have waited long enough that the `victims` must stop taking new ones. */
  get overdue(): boolean {
    return performance.now() - this.#since >= BATCH_WINDOW_MS
  }

  /** Resolves once the request has a lease on the model. */
  wait(signal: AbortSignal | undefined): Promise<PoolEntry> {
    let hangUp: () => void
    return new Promise<PoolEntry>((resolve, reject) => {
      const waiter = { resolve, reject }
      this.#waiters.add(waiter)
      hangUp = () => {
        reject(signal?.reason)
        if (this.#waiters.delete(waiter) && this.#waiters.size === 0) this.onEmpty()
      }
      signal?.addEventListener("abort", hangUp)
    }).finally(() => signal?.removeEventListener("abort", hangUp))
  }

  /** The leases are counted at once, so that the model cannot be evicted before its requests wake up. */
  grant(loaded: PoolEntry): void {
    clearTimeout(loaded.idleTimer)
    loaded.leases += this.#waiters.size
    for (const { resolve } of this.#waiters) resolve(loaded)
    this.#waiters.clear()
  }

  fail(error: unknown): void {
    for (const { reject } of this.#waiters) reject(error)
    this.#waiters.clear()
  }
}
