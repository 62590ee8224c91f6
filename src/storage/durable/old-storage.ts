import { concat } from "../../util/bytes.js"
import type { StoredKey } from "../keys.js"
import type { Retention } from "../retention.js"
import { type Database, hasRows, plain, query } from "../sql/database.js"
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

const FIND_OLD_TABLE = plain<unknown>("SELECT 1 FROM sqlite_master WHERE name = 'records_1'")
/** The first release had no such table. */
const CREATE_PARENTS = plain("CREATE TABLE IF NOT EXISTS parents_1 (key TEXT PRIMARY KEY, parent TEXT)")
const DROP_OLD_TABLES = [plain("DROP TABLE records_1"), plain("DROP TABLE parents_1")]

/** In the order in which they were written, so parents come first. */
const NEXT_RECORD = plain<{ key: string; parent: string | null; expires: number }>(`
  SELECT key, parent, expires FROM records_1 LEFT JOIN parents_1 USING (key) ORDER BY records_1.rowid LIMIT 1`)
const partsOf = query<{ key: string }, { bytes: ArrayBuffer }>(
  "SELECT bytes FROM records_1 WHERE key = :key ORDER BY part",
)
const removeOld = query<{ key: string }>("DELETE FROM records_1 WHERE key = :key")

/** An old record has the time of its expiry, and the lifetime gives the time at which it was written. */
export async function moveOldRecords(
  database: Database,
  { lifetimeMs }: Retention,
  commit: () => Promise<void>,
): Promise<void> {
  if (!(await hasRows(database, FIND_OLD_TABLE))) return
  await database.run([CREATE_PARENTS])
  for (let moved = 1; ; moved++) {
    const [old] = await database.run([NEXT_RECORD])
    if (!old) break
    const parts = await database.run([partsOf(old)])
    const record = {
      name: await recordNameOf(old.key),
      parent: old.parent && (await recordNameOf(old.parent)),
      written_ms: Math.max(0, old.expires - lifetimeMs),
      // The key is `[caller, id]` in JSON.
      owner: JSON.parse(old.key)[0],
      body: concat(parts.map(({ bytes }) => new Uint8Array(bytes))),
    }
    const inserts = (await isOrphan(database, record)) ? [] : insertsOf(record)
    await database.run([...inserts, removeOld(old)])
    // Cloudflare ends a call that takes too long, and keeps only what has been committed.
    if (moved % 100 === 0) await commit()
  }
  await database.run(DROP_OLD_TABLES)
}
