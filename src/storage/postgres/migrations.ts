import type { Sql } from "postgres"
import { SetupError } from "../../config/errors.js"

/** Version N of the schema is what the first N entries make. Never edit one that has been released: add another. */
const MIGRATIONS = [
  `
  CREATE TABLE dragoman_keys (name text PRIMARY KEY, entry jsonb NOT NULL);

  CREATE TABLE dragoman_usage (
    key text, day date, model text,
    requests numeric NOT NULL, unpriced_requests numeric NOT NULL,
    input_tokens numeric NOT NULL, cached_tokens numeric NOT NULL,
    cache_write_tokens numeric NOT NULL, output_tokens numeric NOT NULL,
    cost_usd numeric NOT NULL, saved_usd numeric NOT NULL,
    PRIMARY KEY (key, day, model)
  );
  CREATE INDEX ON dragoman_usage (day);

  -- The last batch of usage that each process wrote, so that none is added twice.
  CREATE TABLE dragoman_writers (id uuid PRIMARY KEY, batch bigint NOT NULL);

  -- The requests of the last minute, numbered for each key.
  CREATE TABLE dragoman_admissions (key text, number bigint, time timestamptz NOT NULL, PRIMARY KEY (key, number));

  CREATE TABLE dragoman_reservations (
    request_id text PRIMARY KEY, key text NOT NULL, day date NOT NULL,
    tokens numeric NOT NULL, dollars numeric NOT NULL, time timestamptz NOT NULL DEFAULT now()
  );
  CREATE INDEX ON dragoman_reservations (key);

  -- written_ms is 0 for a record that was deleted, and is kept for its children.
  CREATE TABLE dragoman_records (
    name text PRIMARY KEY, parent text REFERENCES dragoman_records,
    written_ms double precision NOT NULL, body bytea NOT NULL
  );
  CREATE INDEX ON dragoman_records (parent);

  -- What has been copied from a server's files.
  CREATE TABLE dragoman_imports (item text PRIMARY KEY);
  `,
]

/** Replicas that start together take turns, and a migration that fails leaves nothing behind. */
export function migrate(client: Sql): Promise<void> {
  return client.begin(async (sql) => {
    await sql`SELECT pg_advisory_xact_lock(hashtext('dragoman_schema'))`
    const [found] = await sql`SELECT 1 WHERE to_regclass('dragoman_schema') IS NOT NULL`
    if (!found) await sql`CREATE TABLE dragoman_schema (version integer PRIMARY KEY)`
    const [row] = await sql<{ version: number | null }[]>`SELECT max(version) AS version FROM dragoman_schema`
    const version = row?.version ?? 0
    if (version > MIGRATIONS.length) {
      const known = `this release knows only up to ${MIGRATIONS.length}`
      throw new SetupError(`its schema has version ${version}, and ${known}. Upgrade Dragoman`)
    }
    for (const [at, statements] of MIGRATIONS.entries()) {
      if (at < version) continue
      await sql.unsafe(statements)
      await sql`INSERT INTO dragoman_schema VALUES (${at + 1})`
    }
  })
}
