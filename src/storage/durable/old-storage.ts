import { concat } from "../../../adapters/util/concat-bytes.js"
import type { StoredKey } from "../keys.js"
import type { Retention } from "../retention.js"
import { type Database, hasRows, sql } from "../sql/database.js"
import { importAll } from "../sql/imports.js"
import { insertsOf, isOrphan, recordNameOf } from "../sql/records.js"
import type { UsageRow } from "../usage.js"

// Moves what releases before 0.2.0 kept in the Durable Object. Each step is one transaction, so a move that is cut
// short goes on when the object next starts.

/** Usage, keys, rate limits and reservations were values under names such as `usage_1:DAY`. The last two are dropped. */
export async function moveOldValues(database: Database, kv: SyncKvStorage): Promise<void> {
  const usage = [...kv.list<UsageRow[]>({ prefix: "usage_1:" })].map(([item, rows]) => ({
    item,
    days: { [item.slice("usage_1:".length)]: rows },
  }))
  await importAll(database, { keys: kv.get<StoredKey[]>("keys_1") ?? [], usage })
  for (const [name] of [...kv.list()]) if (/^\w+_1\b/.test(name)) kv.delete(name)
}

/** An old record has the time of its expiry, and the lifetime gives the time at which it was written. */
export async function moveOldRecords(
  database: Database,
  storage: DurableObjectStorage,
  retention: Retention,
): Promise<void> {
  if (!(await hasRows(database, sql`SELECT 1 FROM sqlite_master WHERE name = 'records_1'`))) return
  // The first release had no such table.
  storage.sql.exec("CREATE TABLE IF NOT EXISTS parents_1 (key TEXT PRIMARY KEY, parent TEXT)")
  // In the order in which they were written, so parents come first.
  const next = sql<{ key: string; parent: string | null; expires: number }>`
    SELECT key, parent, expires FROM records_1 LEFT JOIN parents_1 USING (key) ORDER BY records_1.rowid LIMIT 1`
  for (let moved = 1; ; moved++) {
    const [old] = await database.run([next])
    if (!old) break
    const parts = sql<{
      bytes: ArrayBuffer
    }>`SELECT bytes FROM records_1 WHERE key = ${old.key} ORDER BY part`
    const record = {
      name: await recordNameOf(old.key),
      parent: old.parent && (await recordNameOf(old.parent)),
      written_ms: Math.max(0, old.expires - retention.lifetimeMs),
      // The key is `[caller, id]` in JSON.
      owner: JSON.parse(old.key)[0],
      body: concat((await database.run([parts])).map(({ bytes }) => new Uint8Array(bytes))),
    }
    const inserts = (await isOrphan(database, record)) ? [] : insertsOf(record)
    await database.run([...inserts, sql`DELETE FROM records_1 WHERE key = ${old.key}`])
    // Cloudflare ends a call that takes too long, and keeps only what has been committed.
    if (moved % 100 === 0) await storage.sync()
  }
  storage.sql.exec("DROP TABLE records_1; DROP TABLE parents_1")
}
