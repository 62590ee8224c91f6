import postgres, { type Sql } from "postgres"
import { messageOf, ProxyError } from "../../../adapters/internal/errors.js"
import { SetupError } from "../../config/errors.js"
import { within } from "../../util/timers.js"

/** The longest that a request waits for the database. */
export const DEADLINE_MS = 3000
const RECONNECT_MS = 500
const BULK_DEADLINE_SECONDS = 120

/** SQLSTATE classes for a statement's own fault, such as a broken constraint. They say nothing about the server. */
const STATEMENT_FAULT = /^(22|23|54)/
/** Classes for a server that is unreachable, full, starting or stopping, which may pass without anyone's help. */
const TRANSIENT = /^(08|53|57)/

export function sqlStateOf(error: unknown): string | undefined {
  return error instanceof postgres.PostgresError ? error.code : undefined
}

/** Our own errors, and those about a file, do not pass by themselves either. */
function isTransient(error: unknown): boolean {
  if (error instanceof postgres.PostgresError) return TRANSIENT.test(error.code)
  return error instanceof Error && "code" in error && !("path" in error)
}

/** A host name with several addresses fails with an error that has a code and no message. */
function reasonOf(error: unknown): string {
  return messageOf(error) || String((error as NodeJS.ErrnoException).code)
}

function unavailable(): ProxyError {
  return new ProxyError("overloaded", "The server's database is unavailable.", {
    status: 503,
    retryAfter: "5",
  })
}

/** The connections, and a circuit breaker: after one failure every query fails at once, until the database is back. */
export class Database {
  /** For migrations and sweeps, which may take long and must not hold a connection that requests need. */
  readonly bulk: Sql
  readonly #pool: Sql
  #state: "up" | "away" | "closed" = "away"
  #lastReason = ""
  #reconnect?: NodeJS.Timeout

  /** `prepare` runs before the first query, and again whenever the database has been away. */
  constructor(
    url: string,
    private readonly prepare: (bulk: Sql) => Promise<void>,
    private readonly warn: (message: string) => void,
  ) {
    const options = {
      connection: { application_name: "dragoman" },
      connect_timeout: DEADLINE_MS / 1000,
      cancel_timeout: 1,
      onnotice: () => {},
    }
    this.#pool = postgres(url, { ...options, query_timeout: DEADLINE_MS / 1000 })
    this.bulk = postgres(url, { ...options, query_timeout: BULK_DEADLINE_SECONDS, max: 1, idle_timeout: 1 })
  }

  get isUp(): boolean {
    return this.#state === "up"
  }

  /** Waiting does not mend a wrong password or a missing database, so those are thrown. */
  async connect(): Promise<void> {
    try {
      await this.prepare(this.bulk)
      this.#state = "up"
    } catch (error) {
      if (isTransient(error)) return this.#goAway(error)
      await this.close()
      throw new SetupError(`The database of [storage] cannot be used: ${reasonOf(error)}`)
    }
  }

  async run<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    if (!this.isUp) throw unavailable()
    try {
      // The client's own timeout starts again for a query that waited behind another.
      const done = await within(
        DEADLINE_MS,
        work(this.#pool).then((result) => ({ result })),
      )
      if (done) return done.result
      throw new Error(`no answer within ${DEADLINE_MS / 1000} s`)
    } catch (error) {
      if (STATEMENT_FAULT.test(sqlStateOf(error) ?? "")) throw error
      if (this.isUp) this.#goAway(error)
      throw unavailable()
    }
  }

  async close(): Promise<void> {
    this.#state = "closed"
    clearTimeout(this.#reconnect)
    await Promise.all([this.#pool, this.bulk].map((sql) => sql.end({ timeout: 0 })))
  }

  #goAway(error: unknown): void {
    if (this.#state === "closed") return
    this.#state = "away"
    const reason = reasonOf(error)
    if (reason !== this.#lastReason) this.warn(`The database is unavailable: ${reason}`)
    this.#lastReason = reason
    this.#reconnect = setTimeout(() => this.#comeBack().catch((next) => this.#goAway(next)), RECONNECT_MS)
  }

  async #comeBack(): Promise<void> {
    await this.#pool`SELECT 1`
    await this.prepare(this.bulk)
    if (this.#state === "closed") return
    this.#state = "up"
    this.#lastReason = ""
    this.warn("The database is available again.")
  }
}
