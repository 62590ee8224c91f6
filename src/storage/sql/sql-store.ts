import pLimit from "p-limit"
import type { KeyStore } from "../keys.js"
import type { Amount, Refusal, Reservation } from "../reservations.js"
import { KEEP_ALL, type Retention } from "../retention.js"
import type { Store } from "../store.js"
import { addUsage, dayOf, type UsageRow } from "../usage.js"
import type { Database } from "./database.js"
import { SqlJobs } from "./jobs.js"
import { sqlKeys } from "./keys.js"
import { admit } from "./rate-limits.js"
import { SqlRecords } from "./records.js"
import { release, reserve, spentBy } from "./reservations.js"
import { SqlResources } from "./resources.js"
import { addToToday, readUsage, type UsageBatch, writeBatch } from "./usage.js"

/** The store, on any database that has been migrated. `settle` collects usage in memory, and `flush` writes it. */
export class SqlStore implements Store {
  readonly records: SqlRecords
  readonly resources: SqlResources
  readonly jobs: SqlJobs
  readonly keys: KeyStore
  /** The requests that may have a row in `dragoman_reservations`. */
  protected readonly reserved = new Set<string>()
  readonly #oneAtATime = pLimit(1)
  #writer?: string
  #batches = 0
  #collecting?: UsageBatch
  /** It may have been committed, so nothing more is added to it. */
  #sent?: UsageBatch

  constructor(
    protected readonly database: Database,
    retention = KEEP_ALL,
  ) {
    this.records = new SqlRecords(database, retention)
    this.resources = new SqlResources(database, () => this.records.retention)
    this.jobs = new SqlJobs(database, this.resources)
    this.keys = sqlKeys(database)
  }

  admit(key: string, perMinute: number): Promise<number> {
    return admit(this.database, key, perMinute)
  }

  async reserve(reservation: Reservation, limits: Partial<Amount>): Promise<Refusal | undefined> {
    // PostgreSQL is flushed by a timer, since a flush here would cost the request a round trip.
    if (this.database.dialect === "sqlite") await this.flush()
    const refusal = await reserve(this.database, reservation, limits)
    if (!refusal) this.reserved.add(reservation.requestId)
    return refusal
  }

  async settle(requestId: string, row: UsageRow | undefined): Promise<void> {
    // Not made in the constructor, because workerd gives no random numbers outside a request.
    this.#writer ??= crypto.randomUUID()
    this.#collecting ??= { writer: this.#writer, number: ++this.#batches, days: {}, released: [] }
    const { days, released } = this.#collecting
    if (this.reserved.delete(requestId)) released.push(requestId)
    if (!row) return
    const day = dayOf(Date.now())
    days[day] ??= []
    addUsage(days[day], row)
  }

  /** Like `settle`, but writes at once. */
  async commit(requestId: string, row?: UsageRow, isReserved = this.reserved.has(requestId)): Promise<void> {
    const statements = row ? [addToToday(row)] : []
    if (isReserved) statements.push(release(requestId))
    await this.database.run(statements)
    this.reserved.delete(requestId)
  }

  async usage(day: string): Promise<UsageRow[]> {
    await this.flush()
    return readUsage(this.database, day)
  }

  async spentBy(keys: string[]): Promise<Amount[]> {
    await this.flush()
    return Promise.all(keys.map((key) => spentBy(this.database, key)))
  }

  /** A sweep that fails is left to the next. */
  async retain(retention: Retention = this.records.retention): Promise<void> {
    this.records.retention = retention
    await this.sweep().catch(() => {})
  }

  /** Removes what has expired. Resolves to whether anything is left that will expire. */
  async sweep(): Promise<boolean> {
    const left = [await this.records.sweep(), await this.resources.sweep()]
    return left.includes(true)
  }

  protected async flush(): Promise<void> {
    if (!this.#sent && !this.#collecting) return
    await this.#oneAtATime(async () => {
      if (this.#sent) await this.write(this.#sent)
      this.#sent = this.#collecting
      this.#collecting = undefined
      if (this.#sent) await this.write(this.#sent)
      this.#sent = undefined
    })
  }

  protected write(batch: UsageBatch): Promise<void> {
    return writeBatch(this.database, batch)
  }
}
