import { mkdir, readFile, writeFile } from "node:fs/promises"
import { dirname } from "node:path"
import * as z from "zod"
import { ProxyError } from "../../../adapters/internal/errors.js"
import { tryParse } from "../../../adapters/util/json.js"
import { replaceFile } from "../../replace-file.js"
import { addKeyTo, type KeyStore, revokeKeyIn, type StoredKey, storedKeySchema } from "../keys.js"

const fileSchema = z.object({ version: z.literal(1), keys: z.array(storedKeySchema) })
/** Long enough to outwait the lock of a process that has died, which goes stale after ten seconds. */
const LOCK_RETRIES = { retries: 150, minTimeout: 10, maxTimeout: 100, randomize: true }

/** The keys in one JSON file, which the server and the command line may both change. */
export class KeyFile implements KeyStore {
  constructor(private readonly path: string) {}

  /** A damaged file must not pass for an empty one, since a server with no keys asks for none. */
  async list(): Promise<StoredKey[]> {
    const text = await readFile(this.path, "utf8").catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "ENOENT") throw this.#unreadable(error.code)
    })
    if (text === undefined) return []
    const { data } = fileSchema.safeParse(tryParse(text.replace(/^\uFEFF/, "")))
    if (!data) throw this.#unreadable("it is damaged, or from a later release")
    return data.keys
  }

  add(key: StoredKey): Promise<boolean> {
    return this.#change((keys) => addKeyTo(keys, key))
  }

  revoke(name: string, time: string): Promise<boolean> {
    return this.#change((keys) => revokeKeyIn(keys, name, time))
  }

  async #change(edit: (keys: StoredKey[]) => boolean): Promise<boolean> {
    await mkdir(dirname(this.path), { recursive: true })
    const { lock } = (await import("proper-lockfile")).default
    const unlock = await lock(this.path, { realpath: false, retries: LOCK_RETRIES, onCompromised: () => {} })
    try {
      const keys = await this.list()
      if (!edit(keys)) return false
      const partial = `${this.path}.part`
      await writeFile(partial, `${JSON.stringify({ version: 1, keys }, null, 2)}\n`, { flush: true })
      await replaceFile(partial, this.path)
      return true
    } finally {
      await unlock()
    }
  }

  #unreadable(reason: string | undefined): ProxyError {
    return new ProxyError("overloaded", `The server's keys.json cannot be read: ${reason}`, { status: 503 })
  }
}
