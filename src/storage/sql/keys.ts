import { type KeyStore, type StoredKey, storedKeySchema } from "../keys.js"
import { type Database, hasRows, type Statement, sql } from "./database.js"

/** Adds a key. If its name is taken, it replaces the `old` row where the condition holds. */
function upsert(key: StoredKey, condition: Statement): Statement {
  return sql`
    INSERT INTO dragoman_keys AS old VALUES (${key.name}, ${JSON.stringify(key)})
    ON CONFLICT (name) DO UPDATE SET entry = excluded.entry WHERE ${condition} RETURNING name`
}

/** A key that is there already changes only if it is this one, and has not been revoked. */
export function mergeKey(key: StoredKey): Statement {
  return upsert(key, sql`old.entry->>'digest' = ${key.digest} AND old.entry->>'revoked_at' IS NULL`)
}

export function sqlKeys(database: Database): KeyStore {
  async function list(): Promise<StoredKey[]> {
    const all = sql<{ entry: string }>`SELECT entry FROM dragoman_keys ORDER BY entry->>'created_at', name`
    return (await database.run([all])).map(({ entry }) => storedKeySchema.parse(JSON.parse(entry)))
  }
  return {
    list,
    add: (key) => hasRows(database, upsert(key, sql`old.entry->>'revoked_at' IS NOT NULL`)),
    async revoke(name, time) {
      const key = (await list()).find((other) => other.name === name)
      if (key) await database.run([mergeKey({ ...key, revoked_at: time })])
      return key !== undefined
    },
  }
}
