import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { importOldFiles } from "../files/old-files.js"
import type { Amount, Refusal, Reservation } from "../reservations.js"
import { type Database, sql } from "../sql/database.js"
import { migrate } from "../sql/migrations.js"
import { SqlStore } from "../sql/sql-store.js"
import type { UsageBatch } from "../sql/usage.js"
import type { Log, ServerStore } from "../store.js"
import { MINUTE_MS, type UsageRow } from "../usage.js"
import { copyFileStore } from "./copy-file-store.js"
import { PostgresDatabase } from "./database.js"
import { sendSpooled, spool } from "./spool.js"

/** A replica that is killed loses the usage of at most this time. */
const FLUSH_MS = 100
/** The same during an outage, when each flush makes a file. */
const SPOOL_MS = 2000

/** The store that replicas share. */
export class PostgresStore extends SqlStore implements ServerStore {
  readonly #postgres: PostgresDatabase
  /** A sweep also learns what the other replicas have written. */
  readonly #sweeps = setInterval(() => this.retain(), MINUTE_MS).unref()
  #nextFlush?: NodeJS.Timeout
  readonly #spoolFolder: string
  #hasSpooled = false
  #imported = false

  constructor(
    url: string,
    private readonly home: string,
    private readonly warn: Log,
  ) {
    const postgres = new PostgresDatabase(url, warn)
    super(postgres)
    this.#postgres = postgres
    this.#spoolFolder = join(home, "usage")
  }

  /** A database that cannot be reached is no error here. The store goes on trying. */
  async open(): Promise<this> {
    await this.#postgres.connect((database) => this.#prepare(database))
    return this
  }

  override async reserve(reservation: Reservation, limits: Partial<Amount>): Promise<Refusal | undefined> {
    const sent = this.#postgres.isUp
    try {
      const refusal = await super.reserve(reservation, limits)
      if (refusal?.by !== "reservations") return refusal
      // A request that has just ended, at any replica, holds its reservation until that replica's next flush.
      await sleep(2.5 * FLUSH_MS)
      return await super.reserve(reservation, limits)
    } catch (error) {
      if (sent) {
        // The reservation may have been made although its answer never came.
        this.reserved.add(reservation.requestId)
        await this.settle(reservation.requestId, undefined)
      }
      throw error
    }
  }

  override settle(requestId: string, row: UsageRow | undefined): Promise<void> {
    this.#flushSoon()
    return super.settle(requestId, row)
  }

  isReachable(): Promise<boolean> {
    return this.database.run([sql`SELECT 1`]).then(Boolean, () => false)
  }

  async close(): Promise<void> {
    clearInterval(this.#sweeps)
    clearTimeout(this.#nextFlush)
    await this.flush().catch((error: Error) => this.warn(`The latest usage is lost: ${error.message}`))
    await this.#postgres.close()
  }

  /** Spooled batches go first, because the database ignores a batch that comes after a later one. */
  protected override async write(batch: UsageBatch): Promise<void> {
    try {
      if (this.#hasSpooled) await sendSpooled(this.database, this.#spoolFolder)
      this.#hasSpooled = false
      await super.write(batch)
    } catch {
      this.#hasSpooled = true
      await spool(this.#spoolFolder, batch)
    }
  }

  #flushSoon(): void {
    this.#nextFlush ??= setTimeout(
      () => {
        this.#nextFlush = undefined
        this.flush().catch(() => this.#flushSoon())
      },
      this.#hasSpooled ? SPOOL_MS : FLUSH_MS,
    ).unref()
  }

  async #prepare(database: Database): Promise<void> {
    await migrate(database)
    await sendSpooled(database, this.#spoolFolder)
    if (this.#imported) return
    await importOldFiles(database, this.home, this.warn)
    await copyFileStore(database, this.home, this.warn)
    this.#imported = true
  }
}
