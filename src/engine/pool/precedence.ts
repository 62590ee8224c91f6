import { gaveWay } from "../../caller.js"
import { Notifier } from "../../util/notifier.js"
import { sleep } from "../../util/timers.js"

/**
 * How long no interactive request must have used a model before deferred work goes on. Work that would swap models
 * waits longer, or each turn of a conversation would have to load its model again.
 */
const QUIET_MS = { usual: 1000, beforeSwap: 60_000 }

/** The turn of a caller who gives way. */
export interface DeferredTurn {
  /** Fires with the request's own signal, and also when an interactive request arrives. */
  signal: AbortSignal
  end(): void
}

/** Lets the lines of batches use this machine's models only while no interactive request does. They all share one GPU. */
export class Precedence {
  #interactiveCount = 0
  #quietSince = Number.NEGATIVE_INFINITY
  readonly #becameQuiet = new Notifier()
  readonly #deferred = new Set<AbortController>()

  get deferredCount(): number {
    return this.#deferred.size
  }

  /** Stops all deferred work for an interactive request. Returns the function to call when that request ends. */
  interrupt(): () => void {
    this.#interactiveCount++
    for (const turn of this.#deferred) turn.abort(gaveWay())
    return this.#endInteractive
  }

  async awaitQuiet(signal: AbortSignal, needsSwap: () => boolean): Promise<DeferredTurn> {
    for (;;) {
      await this.#becameQuiet.until(() => this.#interactiveCount === 0, signal)
      signal.throwIfAborted()
      const quietMs = performance.now() - this.#quietSince
      const leftMs = (needsSwap() ? QUIET_MS.beforeSwap : QUIET_MS.usual) - quietMs
      if (leftMs <= 0 && this.#interactiveCount === 0) return this.#beginDeferred(signal)
      await sleep(Math.min(leftMs, QUIET_MS.usual), signal)
    }
  }

  readonly #endInteractive = (): void => {
    this.#interactiveCount--
    this.#quietSince = performance.now()
    this.#becameQuiet.notify()
  }

  #beginDeferred(own: AbortSignal): DeferredTurn {
    const turn = new AbortController()
    const follow = (): void => turn.abort(own.reason)
    own.addEventListener("abort", follow)
    this.#deferred.add(turn)
    return {
      signal: turn.signal,
      end: () => {
        own.removeEventListener("abort", follow)
        this.#deferred.delete(turn)
      },
    }
  }
}
