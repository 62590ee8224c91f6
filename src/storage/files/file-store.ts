import { createHash, randomUUID } from "node:crypto"
import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { type JsonObject, tryParse } from "../../../adapters/util/json.js"
import type { Store } from "../store.js"
import { Minutes, type UsageRow } from "../usage.js"
import { UsageFiles } from "./usage-files.js"

const SWEEP_MS = 60 * 60_000

/** A file for each record, named by its key's digest. A record's age is its file's. */
export class FileStore implements Store {
  readonly #minutes = new Minutes()
  readonly #usage: UsageFiles
  #lifetimeMs = Number.POSITIVE_INFINITY

  constructor(
    private readonly folder: string,
    usageFolder: string,
    warn: (message: string) => void,
  ) {
    this.#usage = new UsageFiles(usageFolder, warn)
    setInterval(() => this.#sweep(), SWEEP_MS).unref()
  }

  keepFor(lifetimeMs: number): void {
    this.#lifetimeMs = lifetimeMs
    void this.#sweep()
  }

  async admit(key: string, perMinute: number): Promise<number> {
    return this.#minutes.admit(key, perMinute)
  }

  async spend(row: UsageRow): Promise<void> {
    this.#usage.add(row)
  }

  usage(day: string): Promise<UsageRow[]> {
    return this.#usage.rows(day)
  }

  flush(): void {
    this.#usage.flush()
  }

  async get(key: string): Promise<unknown> {
    const path = this.#pathOf(key)
    return (await this.#alive(path)) ? tryParse(await readFile(path, "utf8").catch(() => "")) : undefined
  }

  async put(key: string, record: JsonObject): Promise<void> {
    const partial = join(this.folder, `${randomUUID()}.part`)
    await mkdir(this.folder, { recursive: true })
    await writeFile(partial, JSON.stringify(record))
    await rename(partial, this.#pathOf(key))
  }

  delete(key: string): Promise<void> {
    return rm(this.#pathOf(key), { force: true })
  }

  #pathOf(key: string): string {
    return join(this.folder, `${createHash("sha256").update(key).digest("hex")}.json`)
  }

  #alive(path: string): Promise<boolean> {
    return stat(path).then(
      ({ mtimeMs }) => Date.now() - mtimeMs < this.#lifetimeMs,
      () => false,
    )
  }

  async #sweep(): Promise<void> {
    for (const name of await readdir(this.folder).catch(() => [])) {
      const path = join(this.folder, name)
      if (!(await this.#alive(path))) await rm(path, { force: true }).catch(() => {})
    }
  }
}
