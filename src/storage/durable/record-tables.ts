import { concat, split } from "../../util/bytes.js"
import { planSweep, type RecordEntry } from "../retention.js"

/** A row holds at most 2 MB. */
const ROW_BYTES = 1_000_000

/** The number in a table's name is its format. A later format gets tables of its own, and moves these into them. */
const TABLES = `
  CREATE TABLE IF NOT EXISTS records_1 (key TEXT, part INTEGER, bytes BLOB, expires INTEGER, PRIMARY KEY (key, part));
  CREATE INDEX IF NOT EXISTS records_1_expires ON records_1 (expires);
  CREATE TABLE IF NOT EXISTS parents_1 (key TEXT PRIMARY KEY, parent TEXT);
`

/** Records in a Durable Object's SQLite database. */
export class RecordTables {
  constructor(private readonly storage: DurableObjectStorage) {
    storage.sql.exec(TABLES)
  }

  /** When the record expires, or `undefined` if it has been removed. */
  expiryOf(key: string): number | undefined {
    const query = "SELECT expires FROM records_1 WHERE key = ? AND part = 0"
    return this.storage.sql.exec<{ expires: number }>(query, key).toArray()[0]?.expires
  }

  read(key: string): string[] {
    const { sql } = this.storage
    const texts: string[] = []
    let at = (this.expiryOf(key) ?? 0) > Date.now() ? key : undefined
    while (at) {
      const rows = sql.exec<{ bytes: ArrayBuffer }>(
        "SELECT bytes FROM records_1 WHERE key = ? ORDER BY part",
        at,
      )
      texts.push(new TextDecoder().decode(concat(rows.toArray().map(({ bytes }) => new Uint8Array(bytes)))))
      at = sql.exec<{ parent: string }>("SELECT parent FROM parents_1 WHERE key = ?", at).toArray()[0]?.parent
    }
    return texts
  }

  write(key: string, record: Uint8Array, parent: string | undefined, expires: number): void {
    const { sql } = this.storage
    this.storage.transactionSync(() => {
      this.#remove(key)
      for (const [part, bytes] of split(record, ROW_BYTES).entries())
        sql.exec("INSERT INTO records_1 VALUES (?, ?, ?, ?)", key, part, bytes.slice().buffer, expires)
      if (parent) sql.exec("INSERT INTO parents_1 VALUES (?, ?)", key, parent)
    })
  }

  expire(key: string): void {
    this.storage.sql.exec("UPDATE records_1 SET expires = 0 WHERE key = ?", key)
  }

  /** Removes what is no longer needed. Returns the size of the rest, and when the next of them expires. */
  sweep(maxBytes: number): { keptBytes: number; next?: number } {
    const { sql } = this.storage
    const now = Date.now()
    const entries = sql.exec<Required<Pick<RecordEntry, keyof RecordEntry>>>(`
      SELECT key, coalesce(parent, '') AS parent, sum(length(bytes)) AS bytes, max(expires) AS expires
      FROM records_1 LEFT JOIN parents_1 USING (key) GROUP BY key ORDER BY max(records_1.rowid) DESC`)
    const { remove, keptBytes } = planSweep(entries.toArray(), maxBytes, now)
    for (const key of remove) this.#remove(key)
    const query = "SELECT min(expires) AS next FROM records_1 WHERE expires > ?"
    return { keptBytes, next: sql.exec<{ next: number | null }>(query, now).one().next ?? undefined }
  }

  #remove(key: string): void {
    this.storage.sql.exec("DELETE FROM records_1 WHERE key = ?", key)
    this.storage.sql.exec("DELETE FROM parents_1 WHERE key = ?", key)
  }
}
