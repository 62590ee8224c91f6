import { createHash, randomUUID } from "node:crypto"
import { createReadStream } from "node:fs"
import { mkdir, readdir, readFile, rm, stat, utimes, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { text as readAll } from "node:stream/consumers"
import pLimit from "p-limit"
import { replaceFile } from "../../replace-file.js"
import { KEEP_ALL, planSweep, type RecordEntry, type Retention, tooLargeToKeep } from "../retention.js"
import type { RecordStore } from "../store.js"

const SWEEP_MS = 60 * 60_000
/** A partial file that is this old was left by a crash. A younger one may be another server's, in the same folder. */
const PARTIAL_MS = 60_000
const PARENT_LINE = /^([\da-f]{64}\.json)\n/
const PARENT_LINE_BYTES = 70

export function fileNameOf(key: string): string {
  return `${createHash("sha256").update(key).digest("hex")}.json`
}

export function parseRecordFile(content: string): { parent?: string; text: string } {
  const parent = PARENT_LINE.exec(content)?.[1]
  return { parent, text: parent ? content.slice(PARENT_LINE_BYTES) : content }
}

/**
 * A file for each record, named by its key's digest. If the record has a parent, the file's first line is the
 * parent's file name. A record's age is its file's, and deleting one sets that to 1970.
 */
export class RecordFiles implements RecordStore {
  #retention: Retention = KEEP_ALL
  /** By file name, so that a sweep opens only the files that are new since the last. */
  readonly #entries = new Map<string, RecordEntry>()
  #bytes = 0
  /** A parent must not be swept away between the check that it exists and the arrival of its child. */
  readonly #oneAtATime = pLimit(1)

  constructor(private readonly folder: string) {
    setInterval(() => this.retain(this.#retention), SWEEP_MS).unref()
  }

  /** Applies these limits from now on, also to the files that are there. */
  retain(retention: Retention): Promise<void> {
    this.#retention = retention
    return this.#sweep({ afresh: true })
  }

  async read(key: string): Promise<string[]> {
    let name: string | undefined = fileNameOf(key)
    const file = await stat(this.#pathOf(name)).catch(() => undefined)
    if (!file || file.mtimeMs === 0 || file.mtimeMs + this.#retention.lifetimeMs <= Date.now()) return []
    const texts: string[] = []
    while (name) {
      const { parent, text } = parseRecordFile(await readFile(this.#pathOf(name), "utf8").catch(() => ""))
      if (!text) return []
      name = parent
      texts.push(text)
    }
    return texts
  }

  async write(key: string, text: string, parentKey?: string): Promise<boolean> {
    const [name, parent] = [fileNameOf(key), parentKey && fileNameOf(parentKey)]
    const bytes = Buffer.from(parent ? `${parent}\n${text}` : text)
    const partial = this.#pathOf(`${randomUUID()}.part`)
    const publish = (): Promise<void> => replaceFile(partial, this.#pathOf(name))
    try {
      await mkdir(this.folder, { recursive: true })
      await writeFile(partial, bytes)
      if (!parent) await publish()
      else if (
        !(await this.#oneAtATime(async () => (await this.#exists(parent)) && publish().then(() => true)))
      ) {
        await rm(partial)
        return false
      }
    } catch (error) {
      await rm(partial, { force: true })
      throw error
    }
    this.#bytes += bytes.length
    if (this.#bytes <= this.#retention.maxBytes) return true
    await this.#sweep()
    if (!(await this.#exists(name))) throw tooLargeToKeep()
    return true
  }

  async delete(key: string): Promise<void> {
    const name = fileNameOf(key)
    if (await this.#exists(name)) await utimes(this.#pathOf(name), 0, 0)
    await this.#oneAtATime(() => this.#entries.delete(name))
    await this.#sweep()
  }

  #pathOf(name: string): string {
    return join(this.folder, name)
  }

  #exists(name: string): Promise<boolean> {
    return stat(this.#pathOf(name)).then(Boolean, () => false)
  }

  async #entryOf(name: string): Promise<RecordEntry> {
    const path = this.#pathOf(name)
    const { size, mtimeMs } = await stat(path)
    if (name.endsWith(".part")) return { key: name, bytes: 0, expires: mtimeMs + PARTIAL_MS }
    const head = await readAll(createReadStream(path, { end: PARENT_LINE_BYTES }))
    const expires = mtimeMs && mtimeMs + this.#retention.lifetimeMs
    return { key: name, parent: PARENT_LINE.exec(head)?.[1], bytes: size, expires }
  }

  async #list(): Promise<RecordEntry[]> {
    const entries: RecordEntry[] = []
    for (const name of await readdir(this.folder).catch(() => [])) {
      const entry = this.#entries.get(name) ?? (await this.#entryOf(name).catch(() => undefined))
      if (!entry) continue
      this.#entries.set(name, entry)
      entries.push(entry)
    }
    return entries
  }

  async #sweep({ afresh = false } = {}): Promise<void> {
    if (afresh) this.#entries.clear()
    // Opening every file takes a while in a large folder, so that is done before writers are kept waiting.
    await this.#list()
    await this.#oneAtATime(async () => {
      const { remove, keptBytes } = planSweep(await this.#list(), this.#retention.maxBytes, Date.now())
      this.#bytes = keptBytes
      for (const name of remove) {
        this.#entries.delete(name)
        await rm(this.#pathOf(name), { force: true }).catch(() => {})
      }
    })
  }
}
