import type { LoadedModel, PooledModel } from "./pooled-model.js"

/** For this long, a busy model that must make room still takes new requests. One swap then serves more of them. */
const BATCH_WINDOW_MS = 2000

interface Waiter {
  resolve(loaded: LoadedModel): void
  reject(error: unknown): void
}

/** The requests that wait for one model. They all get it together. */
export class WaitingRequests {
  /** The models that were chosen to make room for this one. */
  readonly victims = new Set<PooledModel>()
  /** Lowered when the model runs out of memory as it loads: the most models that may be loaded, with this one. */
  maxLoaded = Number.POSITIVE_INFINITY
  readonly #since = performance.now()
  readonly #waiters = new Set<Waiter>()

  /** `onEmpty` is called if every request hangs up. */
  constructor(private readonly onEmpty: () => void) {}

  /** Whether they have waited long enough for their victims to stop taking new requests. */
  get overdue(): boolean {
    return performance.now() - this.#since >= BATCH_WINDOW_MS
  }

  /** Resolves once the request has a lease on the model. */
  wait(signal: AbortSignal | undefined): Promise<LoadedModel> {
    let hangUp: () => void
    return new Promise<LoadedModel>((resolve, reject) => {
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
  grant(loaded: LoadedModel): void {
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
