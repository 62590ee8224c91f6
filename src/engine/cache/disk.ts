import { randomUUID } from "node:crypto"
import { createReadStream, existsSync } from "node:fs"
import { mkdir, readFile, rename, rm, utimes, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { crc32 } from "node:zlib"
import * as z from "zod"
import { tryParse } from "../../../adapters/util/json.js"
import { digest } from "../../models/digest.js"
import { commonPrefixLength } from "../common-prefix.js"
import { type CacheSettings, EXTENSIONS, listStates, prune, removeState } from "./files.js"

/** The JSON file beside each state file. */
const indexSchema = z.object({
  version: z.literal(2),
  /** A hash of what the state is valid for: the model file, the library and the context's shape. */
  engine: z.string(),
  /** A hash of the owner. */
  owner: z.string(),
  /** The state ends with a system prompt. It is kept when a conversation that extends it is saved. */
  shared: z.boolean(),
  checksum: z.number(),
  /** How many tokens the file holds. Those after `tokens` are dropped when it is loaded. */
  held: z.number(),
  tokens: z.array(z.number()),
})

export type Snapshot = z.infer<typeof indexSchema> & { path: string }

export interface SavedState {
  tokens: number[]
  held: number
  owner: string
  shared: boolean
}

export interface DiskMatch {
  snapshot: Snapshot
  /** How many of the prompt's tokens it provides. */
  length: number
}

async function checksumOf(path: string): Promise<number> {
  let checksum = 0
  for await (const bytes of createReadStream(path, { highWaterMark: 4 * 1024 * 1024 }))
    checksum = crc32(bytes, checksum)
  return checksum
}

/** One model's saved states. A file that is damaged, missing or from another engine is a cache miss. */
export class DiskCache {
  #snapshots: Snapshot[] = []
  /** The states that are being stored, by the path that each will have. */
  readonly #writes = new Map<string, { state: SavedState; done: Promise<void> }>()

  private constructor(
    private readonly settings: CacheSettings,
    readonly folder: string,
    private readonly engine: string,
  ) {}

  static async open(settings: CacheSettings, folder: string, engine: string): Promise<DiskCache> {
    const cache = new DiskCache(settings, folder, engine)
    await prune(settings)
    for (const { path } of await listStates(folder)) {
      const text = await readFile(path + EXTENSIONS.index, "utf8").catch(() => "")
      const index = indexSchema.safeParse(tryParse(text)).data
      if (index?.engine === engine) cache.#snapshots.push({ ...index, path })
    }
    return cache
  }

  /** The snapshot that provides the most of a prompt. Without `canRewind`, all of it must be a prefix. */
  find(
    prompt: readonly number[],
    owner: string,
    { canRewind }: { canRewind: boolean },
  ): DiskMatch | undefined {
    const matches = this.#ownedBy(owner).flatMap((snapshot) => {
      const length = Math.min(commonPrefixLength(snapshot.tokens, prompt), prompt.length - 1)
      return canRewind || length === snapshot.tokens.length ? [{ snapshot, length }] : []
    })
    return matches.sort(
      (a, b) => b.length - a.length || a.snapshot.tokens.length - b.snapshot.tokens.length,
    )[0]
  }

  /** The tokens of each state that an owner has on disk, the newest first. */
  tokensOf(owner: string): number[][] {
    return this.#ownedBy(owner)
      .map(({ tokens }) => tokens)
      .reverse()
  }

  /** Calls `load` with the snapshot's file if that is intact. If either fails, it removes the snapshot. */
  async restore(snapshot: Snapshot, load: (path: string) => Promise<void>): Promise<boolean> {
    const { path, checksum } = snapshot
    try {
      // llama.cpp checks only a file's layout, and some damaged files make it abort the process.
      if ((await checksumOf(path)) === checksum) {
        await load(path)
        await utimes(path, new Date(), new Date())
        return true
      }
    } catch {
      // The file was cleared or pruned meanwhile, or llama.cpp refused it.
    }
    await this.#remove([snapshot])
    return false
  }

  /**
   * Resolves as soon as `save` has taken the state. The file, its checksum, its index and the removal of older files
   * follow in the background, so that they hold up no decoding.
   */
  async store(
    state: SavedState,
    save: (path: string) => Promise<{ written: Promise<void> }>,
    onError: (error: unknown) => void,
  ): Promise<void> {
    const path = join(this.folder, digest([this.engine, state.owner, state.tokens]) + EXTENSIONS.state)
    if (this.#writes.has(path) || this.#ownedBy(state.owner).some((known) => known.path === path)) return
    const earlier = this.finishWrites()
    await new Promise<void>((onSaved) => {
      const done = this.withTempFile(async (tempPath) => {
        const { written } = await save(tempPath)
        onSaved()
        await written
        await earlier
        await this.#publish(state, tempPath, path)
      })
        .catch(onError)
        .finally(() => {
          this.#writes.delete(path)
          onSaved()
        })
      this.#writes.set(path, { state, done })
    })
  }

  /** Waits until the states that are being stored, or those of them that are `wanted`, can be found. */
  async finishWrites(wanted: (state: SavedState) => boolean = () => true): Promise<void> {
    await Promise.all([...this.#writes.values()].map(({ state, done }) => wanted(state) && done))
  }

  /** Calls `use` with an unused path, and removes whatever is there afterwards. */
  async withTempFile<Result>(use: (path: string) => Promise<Result>): Promise<Result> {
    await mkdir(this.folder, { recursive: true })
    const path = join(this.folder, randomUUID() + EXTENSIONS.temp)
    return use(path).finally(() => rm(path, { force: true }))
  }

  /** Makes a written file a snapshot. It replaces the snapshots of earlier turns of the same conversation. */
  async #publish({ owner, ...state }: SavedState, tempPath: string, path: string): Promise<void> {
    const checksum = await checksumOf(tempPath)
    const index = { version: 2 as const, engine: this.engine, owner: digest(owner), checksum, ...state }
    await rename(tempPath, path)
    await writeFile(tempPath, JSON.stringify(index))
    await rename(tempPath, path + EXTENSIONS.index)
    const isEarlierTurn = (snapshot: Snapshot): boolean =>
      !snapshot.shared && commonPrefixLength(snapshot.tokens, state.tokens) === snapshot.tokens.length
    const replaced = this.#ownedBy(owner).filter(isEarlierTurn)
    this.#snapshots.push({ ...index, path })
    await this.#remove(replaced)
    await prune(this.settings)
  }

  #ownedBy(owner: string): Snapshot[] {
    const key = digest(owner)
    this.#snapshots = this.#snapshots.filter(({ path }) => existsSync(path))
    return this.#snapshots.filter((snapshot) => snapshot.owner === key)
  }

  async #remove(snapshots: readonly Snapshot[]): Promise<void> {
    this.#snapshots = this.#snapshots.filter((snapshot) => !snapshots.includes(snapshot))
    await Promise.all(snapshots.map(({ path }) => removeState(path)))
  }
}
