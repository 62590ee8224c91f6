import type { RequestRecord } from "../telemetry/record.js"
import { hasFailed } from "./api.js"
import { TextRing } from "./text-ring.js"
import type { Trace } from "./trace.js"

/** Of each kind: those that went well, and those that did not. */
const REQUESTS_KEPT = 100

class Queue {
  /** The oldest first, each with the position in the ring at which its texts begin. */
  readonly entries: { trace: Trace; position: number }[] = []
  readonly #ring = new TextRing()

  push(trace: Trace, record: RequestRecord): void {
    const { entries } = this
    entries.push({ trace, position: this.#ring.position })
    trace.close(record, this.#ring)
    if (entries.length > REQUESTS_KEPT) entries.shift()
    while (entries[0] && !this.#ring.holds(entries[0].position)) entries.shift()
  }
}

/** The requests that have ended. Failures have a queue of their own, so that successes cannot push them out. */
export class History {
  readonly #good = new Queue()
  readonly #troubled = new Queue()

  get traces(): Trace[] {
    return [...this.#good.entries, ...this.#troubled.entries].map(({ trace }) => trace)
  }

  add(trace: Trace, record: RequestRecord): void {
    const hadTrouble = hasFailed(record.outcome) || record.failedAttempts.length > 0
    const queue = hadTrouble ? this.#troubled : this.#good
    queue.push(trace, record)
  }
}
