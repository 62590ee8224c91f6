import postgres, { type Sql } from "postgres"
import { type Database, type RunOptions, type Statement, sql } from "../sql/database.js"

const TYPE_IDS = { bigint: 20, numeric: 1700, jsonb: 3802 }

/** Values come and go as they do with SQLite: numbers as numbers, and JSON as text. */
const TYPES = {
  number: {
    to: TYPE_IDS.numeric,
    from: [TYPE_IDS.bigint, TYPE_IDS.numeric],
    serialize: String,
    parse: Number,
  },
  jsonText: { to: TYPE_IDS.jsonb, from: [TYPE_IDS.jsonb], serialize: String, parse: String },
}

/**
 * Locks guard the limits, and a crash of the database may well forget a minute or a reservation. Their tables are
 * small but full of dead rows, which only a plain index scan learns to skip.
 */
const takeLock = (name: string): Statement => sql`
  SELECT pg_advisory_xact_lock(hashtext('dragoman_limits'), hashtext(${name})),
    set_config('synchronous_commit', 'off', true),
    set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true)`

/** PostgreSQL's parameters are `$1`, `$2` and so on. */
function numbered(text: string): string {
  let count = 0
  return text.replaceAll("?", () => `$${++count}`)
}

/** A pool of PostgreSQL connections. */
export class Pool implements Database {
  readonly dialect = "postgres"
  readonly #sql: Sql

  constructor(url: string, options: { query_timeout: number; max?: number; idle_timeout?: number }) {
    this.#sql = postgres(url, {
      connection: { application_name: "dragoman" },
      connect_timeout: 5,
      cancel_timeout: 1,
      onnotice: () => {},
      types: TYPES,
      ...options,
    })
  }

  async run<Row>(statements: Statement<Row>[], { lock }: RunOptions = {}): Promise<Row[]> {
    const all = lock === undefined ? statements : [takeLock(lock), ...statements]
    const queries = all.map(({ text, values }) =>
      this.#sql.unsafe(numbered(text), values, { prepare: true, simple: false }),
    )
    const results = await this.#sql.batch(queries)
    return results.at(-1) as unknown as Row[]
  }

  /** Fails every query that is waiting. */
  end(): Promise<void> {
    return this.#sql.end({ timeout: 0 })
  }
}
