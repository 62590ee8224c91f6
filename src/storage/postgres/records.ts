import type { Sql } from "postgres"
import { within } from "../../util/timers.js"
import { fileNameOf } from "../files/record-files.js"
import { KEEP_ALL, planSweep, type RecordEntry, type Retention, tooLargeToKeep } from "../retention.js"
import type { RecordStore } from "../store.js"
import { type Database, SILENCE_MS, sqlStateOf } from "./database.js"

const SWEEP_MS = 60 * 60_000
const FOREIGN_KEY_VIOLATION = "23503"

/** Resolves to false if the statement would leave a record without its parent. */
function unlessOrphaning(statement: Promise<unknown>): Promise<boolean> {
  return statement.then(
    () => true,
    (error: unknown) => (sqlStateOf(error) === FOREIGN_KEY_VIOLATION ? false : Promise.reject(error)),
  )
}

/** A row for each record. It has the name that its file would have, since a file's key cannot be recovered to import it. */
export class PostgresRecords implements RecordStore {
  #retention = KEEP_ALL
  /** What the table held when it was last measured, and what this replica has written since. */
  #bytes = 0
  #sweptAt = 0
  #sweeping?: Promise<string[]>

  constructor(private readonly database: Database) {}

  async retain(retention: Retention): Promise<void> {
    await this.#sweeping
    this.#retention = retention
    await this.#sweep()
  }

  async read(key: string): Promise<string[]> {
    const oldest = Math.max(0, Date.now() - this.#retention.lifetimeMs)
    const rows = await this.database.run(
      (sql) => sql<{ body: Buffer }[]>`
        WITH RECURSIVE lineage AS (
          SELECT parent, body, 0 AS depth FROM dragoman_records
          WHERE name = ${fileNameOf(key)} AND written_ms > ${oldest}::float8
          UNION ALL
          SELECT older.parent, older.body, depth + 1
          FROM lineage JOIN dragoman_records AS older ON older.name = lineage.parent
        )
        SELECT body FROM lineage ORDER BY depth`,
    )
    return rows.map(({ body }) => body.toString())
  }

  async write(key: string, text: string, parentKey?: string): Promise<boolean> {
    const [name, parent, body] = [
      fileNameOf(key),
      parentKey ? fileNameOf(parentKey) : null,
      Buffer.from(text),
    ]
    if (body.length > this.#retention.maxBytes) throw tooLargeToKeep()
    const written = await this.database.run((sql) =>
      unlessOrphaning(sql`
        INSERT INTO dragoman_records VALUES (${name}, ${parent}, ${Date.now()}::float8, ${body})
        ON CONFLICT (name) DO UPDATE SET parent = excluded.parent, written_ms = excluded.written_ms, body = excluded.body`),
    )
    if (!written) return false
    this.#bytes += body.length
    if (this.#bytes <= this.#retention.maxBytes) return true
    if ((await within(SILENCE_MS, this.#sweep()))?.includes(name)) throw tooLargeToKeep()
    return true
  }

  /** A record that has children stays for their sake, until a sweep finds that they are gone. */
  async delete(key: string): Promise<void> {
    const name = fileNameOf(key)
    await this.database.run(async (sql) => {
      if (await unlessOrphaning(sql`DELETE FROM dragoman_records WHERE name = ${name}`)) return
      await sql`UPDATE dragoman_records SET written_ms = 0 WHERE name = ${name}`
    })
  }

  /** Learns what the other replicas have written, and sweeps if that is due. */
  async maintain(sql: Sql): Promise<void> {
    const [row] = await sql`SELECT coalesce(sum(length(body)), 0)::float8 AS bytes FROM dragoman_records`
    this.#bytes = row?.bytes
    if (this.#bytes > this.#retention.maxBytes || Date.now() > this.#sweptAt + SWEEP_MS) await this.#sweep()
  }

  /** Gives the names that it removed. A sweep fails if a record that it would remove has just had a child. */
  #sweep(): Promise<string[]> {
    this.#sweeping ??= this.#removeUnneeded(this.database.bulk)
      .catch(() => [])
      .finally(() => (this.#sweeping = undefined))
    return this.#sweeping
  }

  async #removeUnneeded(sql: Sql): Promise<string[]> {
    if (!this.database.isUp) return []
    const { lifetimeMs, maxBytes } = this.#retention
    const rows = await sql<(Omit<RecordEntry, "expires"> & { written_ms: number })[]>`
      SELECT name AS key, coalesce(parent, '') AS parent, length(body) AS bytes, written_ms FROM dragoman_records`
    const entries = rows.map((row) => ({ ...row, expires: row.written_ms && row.written_ms + lifetimeMs }))
    const { remove, keptBytes } = planSweep(entries, maxBytes, Date.now())
    await sql`DELETE FROM dragoman_records WHERE name = ANY(${remove}::text[])`
    this.#bytes = keptBytes
    this.#sweptAt = Date.now()
    return remove
  }
}
