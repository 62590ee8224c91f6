import { randomUUID } from "node:crypto"
import pLimit from "p-limit"
import { addUsage, dayOf, type UsageRow } from "../usage.js"
import type { Database } from "./database.js"
import { type UsageBatch, writeBatch } from "./usage.js"

/** The most usage that a replica loses if it is killed. */
export const FLUSH_MS = 100

/** Collects the usage of requests that have ended, and keeps it until the database has taken it. */
export class UsageWriter {
  readonly #id = randomUUID()
  readonly #oneAtATime = pLimit(1)
  #batches = 0
  #collecting?: UsageBatch
  /** It may have been committed, so nothing more is added to it. */
  #sent?: UsageBatch
  #timer?: NodeJS.Timeout

  constructor(private readonly database: Database) {}

  /** In the order in which they must be written. */
  get unwritten(): UsageBatch[] {
    return [this.#sent, this.#collecting].filter((batch) => batch !== undefined)
  }

  add(requestId: string, row: UsageRow | undefined, reserved: boolean): void {
    this.#collecting ??= { writer: this.#id, number: ++this.#batches, days: {}, released: [] }
    const { days, released } = this.#collecting
    if (reserved) released.push(requestId)
    if (row) {
      const day = dayOf(Date.now())
      days[day] ??= []
      addUsage(days[day], row)
    }
    this.#flushSoon()
  }

  /** Writes all that has been added so far. */
  flush(): Promise<void> {
    return this.#oneAtATime(async () => {
      await this.#send()
      this.#sent = this.#collecting
      this.#collecting = undefined
      await this.#send()
    })
  }

  async #send(): Promise<void> {
    const batch = this.#sent
    if (batch) await this.database.run((sql) => writeBatch(sql, batch))
    this.#sent = undefined
  }

  #flushSoon(): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined
      this.flush().catch(() => this.#flushSoon())
    }, FLUSH_MS).unref()
  }
}
