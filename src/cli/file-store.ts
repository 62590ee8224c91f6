import { createHash, randomUUID } from "node:crypto"
import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { type JsonObject, tryParse } from "../../adapters/internal/json.js"
import type { Store } from "../app/store.js"

const SWEEP_MS = 60 * 60_000

/** A file for each record, named by its key's digest. A record's age is its file's. */
export class FileStore implements Store {
  constructor(
    private readonly folder: string,
    private readonly lifetimeMs: number,
  ) {
    void this.#sweep()
    setInterval(() => this.#sweep(), SWEEP_MS).unref()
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
      ({ mtimeMs }) => Date.now() - mtimeMs < this.lifetimeMs,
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
