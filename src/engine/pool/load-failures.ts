import { ProxyError, toProxyError } from "../../../adapters/internal/errors.js"
import { isOutOfMemory } from "../memory.js"
import type { PooledModel } from "./pooled-model.js"

/** The code of a command that exited while it started. Another program does not tell us whether it lacked memory. */
export const EXITED_AT_START = "exited_at_start"

const FIRST_BACKOFF_MS = 5000
const LONGEST_BACKOFF_MS = 5 * 60_000

/** Remembers why models failed to load. Each try starts a process, and may evict a model that works. */
export class LoadFailures {
  readonly #failures = new WeakMap<PooledModel, { error: ProxyError; backoffMs: number; retryAt: number }>()

  /** The back-off doubles with each failure in a row. */
  record(model: PooledModel, error: unknown): void {
    const last = this.#failures.get(model)
    const backoffMs = last ? Math.min(last.backoffMs * 2, LONGEST_BACKOFF_MS) : FIRST_BACKOFF_MS
    this.#failures.set(model, {
      error: toProxyError(error),
      backoffMs,
      retryAt: performance.now() + backoffMs,
    })
  }

  /**
   * Whether a failed load is worth trying again with one model fewer beside it.
   * A command whose last start failed too is taken to be broken, so that it does not empty the pool at each try.
   */
  mayNeedRoom(model: PooledModel, error: unknown): boolean {
    if (isOutOfMemory(error)) return true
    return toProxyError(error).details.code === EXITED_AT_START && !this.#failures.has(model)
  }

  forget(model: PooledModel): void {
    this.#failures.delete(model)
  }

  /** Throws the model's last failure again, until its back-off has passed. */
  throwIfRecent(model: PooledModel): void {
    const failure = this.#failures.get(model)
    if (!failure || failure.retryAt <= performance.now()) return
    const { kind, message, details } = failure.error
    const retryAfter = String(Math.ceil((failure.retryAt - performance.now()) / 1000))
    throw new ProxyError(kind, message, { ...details, retryAfter })
  }
}
