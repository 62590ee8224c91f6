import { writeFileSync } from "node:fs"
import { join } from "node:path"
import postgres, { type Sql } from "postgres"
import { familyOf, freePort, PEERS, Program, scratchFolder } from "./processes.js"

export const POSTGRES = join(PEERS, "postgres/bin")
export const PASSWORD = "a-dummy-password"

/** PostgreSQL refuses to run as root, so it gets a user namespace in which it is someone else. */
function run(program: string, args: string[]): Program {
  const asNobody = ["--user", "--map-user=65534", "--map-group=65534"]
  return new Program("/usr/bin/unshare", [...asNobody, join(POSTGRES, program), ...args], { LC_ALL: "C" })
}

/** Runs a client such as psql or pg_dump, and gives its output. */
export async function runClient(program: string, args: string[]): Promise<string> {
  const client = new Program(join(POSTGRES, program), args)
  if ((await client.exited) !== 0) throw new Error(client.output)
  return client.output
}

/** A real server on loopback, with its default settings. A restart keeps its port and its data. */
export class LocalPostgres {
  #port = 0
  #databases = 0
  #program?: Program
  readonly #folder = scratchFolder()

  async start(): Promise<this> {
    if (!this.#port) await this.#initialise()
    const program = run("postgres", ["-D", this.#folder, "-h", "127.0.0.1", "-p", `${this.#port}`, "-k", ""])
    this.#program = program
    await program.until(() => program.output.includes("ready to accept connections"))
    return this
  }

  /** Gives the URL of a new, empty database. */
  async createDatabase(): Promise<string> {
    const name = `test_${++this.#databases}`
    await query(this.#urlOf("postgres"), (sql) => sql`CREATE DATABASE ${sql(name)}`)
    return this.#urlOf(name)
  }

  /** With SIGSTOP the server keeps its connections and answers nothing, as behind a broken network. */
  signalAll(signal: NodeJS.Signals): void {
    for (const id of familyOf(this.#program?.child.pid as number)) process.kill(id, signal)
  }

  /** SIGQUIT is PostgreSQL's immediate shutdown, which the next start treats as a crash. */
  async stop(): Promise<void> {
    await this.#program?.stop("SIGQUIT")
  }

  async #initialise(): Promise<void> {
    this.#port = await freePort()
    const passwordFile = join(scratchFolder(), "password")
    writeFileSync(passwordFile, PASSWORD)
    const login = ["--username=dragoman", "--auth=scram-sha-256", `--pwfile=${passwordFile}`]
    const initdb = run("initdb", ["-D", this.#folder, "--encoding=UTF8", "--no-sync", ...login])
    if ((await initdb.exited) !== 0) throw new Error(initdb.output)
  }

  #urlOf(database: string): string {
    return `postgres://dragoman:${PASSWORD}@127.0.0.1:${this.#port}/${database}`
  }
}

export async function query<Result>(url: string, work: (sql: Sql) => Promise<Result>): Promise<Result> {
  const sql = postgres(url, { onnotice: () => {} })
  return work(sql).finally(() => sql.end())
}
