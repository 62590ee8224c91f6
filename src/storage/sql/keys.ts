import { type KeyStore, type StoredKey, storedKeySchema } from "../keys.js"
import { type Database, hasRows, plain, query, type Statement } from "./database.js"

interface KeyRow {
  name: string
  entry: string
}

const ALL_KEYS = plain<KeyRow>("SELECT name, entry FROM dragoman_keys ORDER BY entry->>'created_at', name")

const INSERT = "INSERT INTO dragoman_keys AS old VALUES (:name, :entry) ON CONFLICT (name)"

const insertOrReplaceRevoked = query<KeyRow, unknown>(`
  ${INSERT} DO UPDATE SET entry = excluded.entry WHERE old.entry->>'revoked_at' IS NOT NULL RETURNING name`)

const insertOrRevoke = query<KeyRow>(`
  ${INSERT} DO UPDATE SET entry = excluded.entry
  WHERE old.entry->>'digest' = excluded.entry->>'digest'
    AND old.entry->>'revoked_at' IS NULL AND excluded.entry->>'revoked_at' IS NOT NULL`)

function rowOf(key: StoredKey): KeyRow {
  return { name: key.name, entry: JSON.stringify(key) }
}

/** Adds a key whose name is free. A key that is there changes only if it is this one, and this copy is revoked. */
export function mergeKey(key: StoredKey): Statement {
  return insertOrRevoke(rowOf(key))
}

export function sqlKeys(database: Database): KeyStore {
  async function list(): Promise<StoredKey[]> {
    const rows = await database.run([ALL_KEYS])
    return rows.map(({ entry }) => storedKeySchema.parse(JSON.parse(entry)))
  }
  return {
    list,
    add: (key) => hasRows(database, insertOrReplaceRevoked(rowOf(key))),
    async revoke(name, time) {
      const key = (await list()).find((other) => other.name === name)
      if (key) await database.run([mergeKey({ ...key, revoked_at: time })])
      return key !== undefined
    },
  }
}
