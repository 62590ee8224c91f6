import { setTimeout as sleep } from "node:timers/promises"
import type { Sql } from "postgres"
import type { StorePaths } from "../files/file-store.js"
import type { KeyStore } from "../keys.js"
import type { Amount, Refusal, Reservation } from "../reservations.js"
import type { Retention } from "../retention.js"
import type { ServerStore } from "../store.js"
import { MINUTE_MS, type UsageRow } from "../usage.js"
import { Database } from "./database.js"
import { importFiles } from "./import-files.js"
import { postgresKeys } from "./keys.js"
import { admit, pruneLimits, reserve, spentBy } from "./limits.js"
import { migrate } from "./migrations.js"
import { PostgresRecords } from "./records.js"
import { sendSpooled, spool } from "./spool.js"
import { readUsage } from "./usage.js"
import { FLUSH_MS, UsageWriter } from "./usage-writer.js"

/** The store that replicas share. */
export class PostgresStore implements ServerStore {
  readonly records: PostgresRecords
  readonly keys: KeyStore
  readonly #database: Database
  readonly #writer: UsageWriter
  /** The requests that may have a row in `dragoman_reservations`. */
  readonly #reserved = new Set<string>()
  readonly #maintenance = setInterval(() => this.#maintain().catch(() => {}), MINUTE_MS).unref()
  #imported = false

  /** `paths` are those of the files that this server used before it had a database. */
  constructor(
    url: string,
    private readonly paths: StorePaths,
    private readonly warn: (message: string) => void,
  ) {
    this.#database = new Database(url, (sql) => this.#prepare(sql), warn)
    this.#writer = new UsageWriter(this.#database)
    this.records = new PostgresRecords(this.#database)
    this.keys = postgresKeys(this.#database)
  }

  /** A database that cannot be reached is no error here. The store goes on trying. */
  async open(): Promise<this> {
    await this.#database.connect()
    return this
  }

  admit(key: string, perMinute: number): Promise<number> {
    return this.#database.run((sql) => admit(sql, key, perMinute))
  }

  async reserve(reservation: Reservation, limits: Partial<Amount>): Promise<Refusal | undefined> {
    const refusal = await this.#reserve(reservation, limits)
    if (refusal?.by !== "reservations") return refusal
    // A request that has just ended, at any replica, holds its reservation until that replica's next flush.
    await sleep(2.5 * FLUSH_MS)
    return this.#reserve(reservation, limits)
  }

  async settle(requestId: string, row: UsageRow | undefined): Promise<void> {
    this.#writer.add(requestId, row, this.#reserved.delete(requestId))
  }

  async usage(day: string): Promise<UsageRow[]> {
    await this.#writer.flush()
    return this.#database.run((sql) => readUsage(sql, day))
  }

  async spentBy(keys: string[]): Promise<Amount[]> {
    await this.#writer.flush()
    return this.#database.run((sql) => Promise.all(keys.map((key) => spentBy(sql, key))))
  }

  isReachable(): Promise<boolean> {
    return this.#database.run((sql) => sql`SELECT 1`).then(Boolean, () => false)
  }

  retain(retention: Retention): Promise<void> {
    return this.records.retain(retention)
  }

  async close(): Promise<void> {
    clearInterval(this.#maintenance)
    await this.#writer.flush().catch(async () => {
      await spool(this.paths.usage, this.#writer.unwritten)
      this.warn(
        `The latest usage is saved in ${this.paths.usage}, and goes to the database at the next start.`,
      )
    })
    await this.#database.close()
  }

  async #reserve(reservation: Reservation, limits: Partial<Amount>): Promise<Refusal | undefined> {
    const { requestId } = reservation
    const sent = this.#database.isUp
    try {
      const refusal = await this.#database.run((sql) => reserve(sql, reservation, limits))
      if (!refusal) this.#reserved.add(requestId)
      return refusal
    } catch (error) {
      // The reservation may have been made although its answer never came.
      if (sent) this.#writer.add(requestId, undefined, true)
      throw error
    }
  }

  async #prepare(sql: Sql): Promise<void> {
    await migrate(sql)
    if (this.#imported) return
    const summary = await importFiles(sql, this.paths)
    if (summary) this.warn(summary)
    await sendSpooled(sql, this.paths.usage)
    this.#imported = true
  }

  async #maintain(): Promise<void> {
    if (!this.#database.isUp) return
    await pruneLimits(this.#database.bulk)
    await this.records.maintain(this.#database.bulk)
  }
}
