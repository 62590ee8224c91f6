import { randomUUID } from "node:crypto"
import { createReadStream, existsSync } from "node:fs"
import { mkdir, readFile, rename, rm, utimes, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { crc32 } from "node:zlib"
import * as z from "zod"
import { tryParse } from "../../../adapters/util/json.js"
import { digest } from "../../models/digest.js"
import { commonLength } from "../prompt/probe.js"
import { type CacheSettings, INDEX, listStates, prune, removeState, SCRATCH, STATE } from "./files.js"

const indexSchema = z.object({
  version: z.literal(1),
  /** What the state is valid for: the model file, the library and the context's shape. */
  engine: z.string(),
  owner: z.string(),
  /** It ends with a system prompt, so it outlives the conversations that go on from it. */
  shared: z.boolean(),
  checksum: z.number(),
  tokens: z.array(z.number()),
})

export type Snapshot = z.infer<typeof indexSchema> & { path: string }

async function checksumOf(path: string): Promise<number> {
  let checksum = 0
  for await (const bytes of createReadStream(path, { highWaterMark: 4 * 1024 * 1024 }))
    checksum = crc32(bytes, checksum)
  return checksum
}

/** One model's saved states. A file that is damaged, foreign or gone is a miss. */
export class DiskCache {
  #snapshots: Snapshot[] = []

  private constructor(
    private readonly settings: CacheSettings,
    private readonly folder: string,
    private readonly engine: string,
  ) {}

  static async open(settings: CacheSettings, folder: string, engine: string): Promise<DiskCache> {
    const cache = new DiskCache(settings, folder, engine)
    await prune(settings)
    for (const { path } of await listStates(folder)) {
      const index = indexSchema.safeParse(tryParse(await readFile(path + INDEX, "utf8").catch(() => ""))).data
      if (index?.engine === engine) cache.#snapshots.push({ ...index, path })
    }
    return cache
  }

  /** The snapshot that provides the most of a prompt. Without `partial`, only a whole one can. */
  find(
    prompt: readonly number[],
    owner: string,
    partial: boolean,
  ): { snapshot: Snapshot; length: number } | undefined {
    const matches = this.#ownedBy(owner).flatMap((snapshot) => {
      const length = Math.min(commonLength(snapshot.tokens, prompt), prompt.length - 1)
      return partial || length === snapshot.tokens.length ? [{ snapshot, length }] : []
    })
    return matches.sort(
      (a, b) => b.length - a.length || a.snapshot.tokens.length - b.snapshot.tokens.length,
    )[0]
  }

  /** Calls `load` with the file if it is whole, and says whether that worked. */
  async restore(snapshot: Snapshot, load: (path: string) => Promise<boolean>): Promise<boolean> {
    const { path, checksum } = snapshot
    try {
      // llama.cpp checks only a file's layout, and aborts on some of what it finds there.
      if ((await checksumOf(path)) === checksum && (await load(path))) {
        await utimes(path, new Date(), new Date())
        return true
      }
    } catch {
      // Cleared or pruned meanwhile, or refused by llama.cpp.
    }
    await this.#forget([snapshot])
    return false
  }

  async store(
    tokens: number[],
    owner: string,
    shared: boolean,
    save: (path: string) => Promise<void>,
  ): Promise<void> {
    const path = join(this.folder, digest([this.engine, owner, tokens]) + STATE)
    if (this.#ownedBy(owner).some((snapshot) => snapshot.path === path)) return
    const index = await this.withScratch(async (scratch) => {
      await save(scratch)
      const written = {
        version: 1 as const,
        engine: this.engine,
        owner: digest(owner),
        shared,
        checksum: await checksumOf(scratch),
        tokens,
      }
      await rename(scratch, path)
      await writeFile(scratch, JSON.stringify(written))
      await rename(scratch, path + INDEX)
      return written
    })
    const earlier = (snapshot: Snapshot): boolean =>
      commonLength(snapshot.tokens, tokens) === snapshot.tokens.length
    await this.#forget(this.#ownedBy(owner).filter((snapshot) => !snapshot.shared && earlier(snapshot)))
    this.#snapshots.push({ ...index, path })
    await prune(this.settings)
  }

  /** Lends the name of a file that is removed afterwards. */
  async withScratch<Result>(use: (path: string) => Promise<Result>): Promise<Result> {
    await mkdir(this.folder, { recursive: true })
    const path = join(this.folder, randomUUID() + SCRATCH)
    return use(path).finally(() => rm(path, { force: true }))
  }

  #ownedBy(owner: string): Snapshot[] {
    const key = digest(owner)
    this.#snapshots = this.#snapshots.filter(({ path }) => existsSync(path))
    return this.#snapshots.filter((snapshot) => snapshot.owner === key)
  }

  async #forget(snapshots: readonly Snapshot[]): Promise<void> {
    this.#snapshots = this.#snapshots.filter((snapshot) => !snapshots.includes(snapshot))
    await Promise.all(snapshots.map(({ path }) => removeState(path)))
  }
}
