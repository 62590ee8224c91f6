import { type KeyStore, storedKeySchema } from "../keys.js"
import type { Database } from "./database.js"

export function postgresKeys(database: Database): KeyStore {
  return {
    async list() {
      const rows = await database.run(
        (sql) => sql`SELECT entry FROM dragoman_keys ORDER BY entry->>'created_at'`,
      )
      return rows.map(({ entry }) => storedKeySchema.parse(entry))
    },
    async add(key) {
      const { count } = await database.run(
        (sql) => sql`
          INSERT INTO dragoman_keys AS old VALUES (${key.name}, ${sql.json(key)})
          ON CONFLICT (name) DO UPDATE SET entry = excluded.entry WHERE old.entry->>'revoked_at' IS NOT NULL`,
      )
      return count > 0
    },
    async revoke(name, time) {
      const { count } = await database.run(
        (sql) =>
          sql`UPDATE dragoman_keys SET entry = ${sql.json({ revoked_at: time })} || entry WHERE name = ${name}`,
      )
      return count > 0
    },
  }
}
