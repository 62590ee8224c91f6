import type { StoredKey } from "../keys.js"
import { attempt, type Database, hasRows, type Statement, sql } from "./database.js"
import { mergeKey } from "./keys.js"
import { insertsOf, isOrphan, type RecordRow } from "./records.js"
import { addToDays, type UsageByDay } from "./usage.js"

// Copies from another store. Each item is noted in `dragoman_imports` in the transaction that copies it. So a copy
// that was cut short can go on, none is counted twice, and nothing that was deleted or revoked since comes back.

export interface UsageItem {
  item: string
  days: UsageByDay
}

interface Source {
  keys: StoredKey[]
  usage: UsageItem[]
  recordNames?: string[]
  resourceIds?: string[]
  /** The statements that insert a resource. There are none for one that has gone. */
  readResource?(id: string): Promise<Statement[]>
  /** Gives nothing for a record that has gone. */
  readRecord?(name: string): Promise<RecordRow | undefined>
}

interface Note {
  item: string
  usage: string | null
}

export function notesUnder(database: Database, prefix: string): Promise<Note[]> {
  return database.run([sql<Note>`SELECT item, usage FROM dragoman_imports WHERE item LIKE ${`${prefix}%`}`])
}

/** Runs the statements and notes the item, unless it has been noted. Resolves to whether it ran them. */
export async function once(
  database: Database,
  item: string,
  statements: Statement[],
  usage?: UsageByDay,
): Promise<boolean> {
  const note = sql`INSERT INTO dragoman_imports VALUES (${item}, ${usage ? JSON.stringify(usage) : null})`
  const findNote = sql`SELECT 1 FROM dragoman_imports WHERE item = ${item}`
  if (await hasRows(database, findNote)) return false
  return attempt(database, [note, ...statements], () => hasRows(database, findNote))
}

/** Copies parents before their children, and skips a record whose parent is gone. Resolves to how many were new. */
async function importRecords(database: Database, { recordNames = [], readRecord }: Source): Promise<number> {
  const waiting = new Set(recordNames)
  if (waiting.size === 0) return 0
  for (const { item } of await notesUnder(database, "record ")) waiting.delete(item.slice("record ".length))
  let imported = 0
  async function importWithAncestors(name: string): Promise<void> {
    const record = waiting.delete(name) && (await readRecord?.(name))
    if (!record) return
    if (record.parent) await importWithAncestors(record.parent)
    if (await isOrphan(database, record)) return
    if (await once(database, `record ${name}`, insertsOf(record))) imported++
  }
  for (const name of waiting) await importWithAncestors(name)
  return imported
}

async function importResources(
  database: Database,
  { resourceIds = [], readResource }: Source,
): Promise<number> {
  const waiting = new Set(resourceIds)
  if (waiting.size === 0 || !readResource) return 0
  for (const { item } of await notesUnder(database, "resource "))
    waiting.delete(item.slice("resource ".length))
  let imported = 0
  for (const id of waiting) if (await once(database, `resource ${id}`, await readResource(id))) imported++
  return imported
}

/** Resolves to whether anything was new. */
export async function importAll(database: Database, source: Source): Promise<boolean> {
  let imported = 0
  for (const key of source.keys) {
    const item = `key ${key.digest} ${key.revoked_at ? "revoked" : "added"}`
    if (await once(database, item, [mergeKey(key)])) imported++
  }
  for (const { item, days } of source.usage) if (await once(database, item, addToDays(days), days)) imported++
  imported += await importRecords(database, source)
  imported += await importResources(database, source)
  return imported > 0
}
