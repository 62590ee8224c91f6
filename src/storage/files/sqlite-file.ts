import { existsSync, mkdirSync } from "node:fs"
import { dirname, join } from "node:path"
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from "@photostructure/sqlite"
import { messageOf, ProxyError } from "../../../adapters/internal/errors.js"
import { SetupError } from "../../config/errors.js"
import type { Database, Statement } from "../sql/database.js"
import { migrate } from "../sql/migrations.js"
import { type Execute, runOnSqlite } from "../sql/sqlite.js"

const FILE_NAME = "dragoman.db"
/** How long a statement waits for another process's write. The event loop waits too. */
const BUSY_MS = 5000
const SQLITE_BUSY = 5

/**
 * Deleted text is overwritten and its room given back, and none goes to a temporary file.
 *
 * A commit appends to the write-ahead log and does not wait for the disk. It survives the death of the process, and
 * a power cut may lose the last ones but damages nothing. A checkpoint does wait for the disk, so a commit starts
 * one only if the log has grown to 32 MB since the last call of `checkpoint`.
 */
const SETTINGS = `
  PRAGMA secure_delete = ON;
  PRAGMA temp_store = MEMORY;
  PRAGMA auto_vacuum = FULL;
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = NORMAL;
  PRAGMA wal_autocheckpoint = 8000;`

/** The SQLite file in a home folder. Several processes may have it open. */
export class SqliteFile implements Database {
  readonly dialect = "sqlite"
  readonly #connection: DatabaseSyncInstance
  readonly #prepared = new Map<string, StatementSyncInstance>()

  private constructor(path: string) {
    mkdirSync(dirname(path), { recursive: true })
    this.#connection = new DatabaseSync(path, { timeout: BUSY_MS })
  }

  /** Creates or migrates it. A file that cannot be used is left as it is. */
  static async open(home: string): Promise<SqliteFile> {
    const path = join(home, FILE_NAME)
    let file: SqliteFile | undefined
    try {
      file = new SqliteFile(path)
      file.#configure()
      await migrate(file)
      return file
    } catch (error) {
      file?.close()
      const cause = error instanceof ProxyError ? error.cause : error
      throw new SetupError(`${path} cannot be used: ${messageOf(cause)}`)
    }
  }

  static async openIfPresent(home: string): Promise<SqliteFile | undefined> {
    return existsSync(join(home, FILE_NAME)) ? SqliteFile.open(home) : undefined
  }

  async run<Row>(statements: Statement<Row>[]): Promise<Row[]> {
    try {
      return runOnSqlite(this.#execute, statements)
    } catch (cause) {
      const message = `The server's ${FILE_NAME} cannot be used: ${messageOf(cause)}`
      throw Object.assign(new ProxyError("overloaded", message, { status: 503 }), { cause })
    }
  }

  /** Moves the log into the file and empties it, with the deleted text in it. It waits for no other process. */
  checkpoint(): void {
    this.#connection.exec("PRAGMA busy_timeout = 0")
    try {
      this.#connection.exec("PRAGMA wal_checkpoint(TRUNCATE)")
    } finally {
      this.#connection.exec(`PRAGMA busy_timeout = ${BUSY_MS}`)
    }
  }

  close(): void {
    if (this.#connection.isOpen) this.#connection.close()
  }

  /** SQLite refuses at once, and does not wait, when two processes switch a new file to WAL together. */
  #configure(): void {
    for (const deadline = Date.now() + BUSY_MS; ; ) {
      try {
        return this.#connection.exec(SETTINGS)
      } catch (error) {
        if ((error as { sqliteCode?: number }).sqliteCode !== SQLITE_BUSY || Date.now() > deadline)
          throw error
      }
    }
  }

  readonly #execute: Execute = (text, values) => {
    let prepared = this.#prepared.get(text)
    if (!prepared) {
      prepared = this.#connection.prepare(text)
      this.#prepared.set(text, prepared)
    }
    return prepared.all(...values)
  }
}
