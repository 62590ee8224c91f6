import postgres, { type Sql } from "postgres"
import { messageOf, ProxyError } from "../../../adapters/internal/errors.js"
import { SetupError } from "../../config/errors.js"

/** A database is away once it has answered none of the waiting queries for this long. One that is only busy still answers some. */
export const SILENCE_MS = 3000
const WATCH_MS = 250
const RECONNECT_MS = 500
/** For a connection that has died alone, while the others work. */
const QUERY_SECONDS = 15
const BULK_QUERY_SECONDS = 120

const OPTIONS = {
  connection: { application_name: "dragoman" },
  connect_timeout: 5,
  cancel_timeout: 1,
  onnotice: () => {},
}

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
  /** For sweeps, which may take long and must not hold a connection that requests need. */
  readonly bulk: Sql
  /** Absent while the database is away. */
  #pool?: Sql
  #closed = false
  #waiting = 0
  /** How many of the watchdog's looks in a row have found queries waiting, and none answered. */
  #silentLooks = 0
  #lastReason = ""
  #reconnect?: NodeJS.Timeout
  readonly #watchdog: NodeJS.Timeout

  /** `prepare` runs before the first query, and again whenever the database has been away. */
  constructor(
    private readonly url: string,
    private readonly prepare: (sql: Sql) => Promise<void>,
    private readonly warn: (message: string) => void,
  ) {
    this.bulk = this.#connectForBulk()
    this.#watchdog = setInterval(() => this.#look(), WATCH_MS).unref()
  }

  get isUp(): boolean {
    return this.#pool !== undefined
  }

  /** Waiting does not mend a wrong password or a missing database, so those are thrown. */
  async connect(): Promise<void> {
    try {
      await this.#open()
    } catch (error) {
      if (isTransient(error)) return this.#goAway(error, RECONNECT_MS)
      await this.close()
      throw new SetupError(`The database of [storage] cannot be used: ${reasonOf(error)}`)
    }
  }

  async run<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    const pool = this.#pool
    if (!pool) throw unavailable()
    this.#waiting++
    try {
      return await work(pool)
    } catch (error) {
      if (STATEMENT_FAULT.test(sqlStateOf(error) ?? "")) throw error
      if (pool === this.#pool) this.#goAway(error, 0)
      throw unavailable()
    } finally {
      this.#waiting--
      this.#silentLooks = 0
    }
  }

  async close(): Promise<void> {
    this.#closed = true
    clearInterval(this.#watchdog)
    clearTimeout(this.#reconnect)
    await Promise.all([this.#endPool(), this.bulk.end({ timeout: 0 })])
  }

  /** It counts its looks and not the time, so that a stall of this process does not pass for one of the database. */
  #look(): void {
    if (!this.#pool || this.#waiting === 0 || ++this.#silentLooks * WATCH_MS < SILENCE_MS) return
    this.#goAway(new Error(`no answer for ${SILENCE_MS / 1000} s`), 0)
  }

  #connectForBulk(): Sql {
    return postgres(this.url, { ...OPTIONS, query_timeout: BULK_QUERY_SECONDS, max: 1, idle_timeout: 1 })
  }

  async #open(): Promise<void> {
    // A new connection each time, because an old one may be dead without our knowing.
    const sql = this.#connectForBulk()
    await this.prepare(sql).finally(() => sql.end({ timeout: 0 }))
    if (!this.#closed) this.#pool = postgres(this.url, { ...OPTIONS, query_timeout: QUERY_SECONDS })
  }

  /** Fails every query that is waiting. */
  #endPool(): Promise<void> | undefined {
    const pool = this.#pool
    this.#pool = undefined
    return pool?.end({ timeout: 0 })
  }

  #goAway(error: unknown, retryMs: number): void {
    if (this.#closed) return
    void this.#endPool()
    const reason = reasonOf(error)
    if (reason !== this.#lastReason) this.warn(`The database is unavailable: ${reason}`)
    this.#lastReason = reason
    this.#reconnect = setTimeout(
      () => this.#comeBack().catch((next) => this.#goAway(next, RECONNECT_MS)),
      retryMs,
    )
  }

  async #comeBack(): Promise<void> {
    await this.#open()
    this.#lastReason = ""
    if (this.isUp) this.warn("The database is available again.")
  }
}
