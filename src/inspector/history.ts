import type { RequestRow } from "./api.js"
import type { Trace } from "./trace.js"

/** Of each kind: those that went well, and those that did not. */
const REQUESTS_KEPT = 100
const CHARACTERS_KEPT = 24_000_000

/** A client that hangs up is no failure. Editors do that at every key press. */
export function hadTrouble({ status = 0, attempts }: RequestRow): boolean {
  return attempts > 0 || (status >= 400 && status !== 499)
}

class Queue {
  /** The oldest first. */
  readonly traces: Trace[] = []
  size = 0

  push(trace: Trace): void {
    this.traces.push(trace)
    this.size += trace.size
    if (this.traces.length > REQUESTS_KEPT) this.dropOldest()
  }

  dropOldest(): void {
    this.size -= this.traces.shift()?.size ?? 0
  }
}

/** The requests that have ended. Failures have a queue of their own, so that successes cannot push them out. */
export class History {
  readonly #good = new Queue()
  readonly #troubled = new Queue()

  get traces(): Trace[] {
    return [...this.#good.traces, ...this.#troubled.traces]
  }

  add(trace: Trace): void {
    const [good, troubled] = [this.#good, this.#troubled]
    const queue = hadTrouble(trace.row) ? troubled : good
    queue.push(trace)
    while (good.size + troubled.size > CHARACTERS_KEPT) {
      const larger = good.size > troubled.size ? good : troubled
      larger.dropOldest()
    }
  }
}
