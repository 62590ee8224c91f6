import { mkdir, readFile, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { messageOf } from "../../../adapters/internal/errors.js"
import { digest } from "../../models/digest.js"
import { DiskCache } from "./disk.js"
import { type CacheSettings, folderName } from "./files.js"

interface OpenOptions {
  /** Set where a state loads only into a context with this many sequences, as in llama-server. */
  sequences?: number
  /** Records that count for the next run. */
  rememberSequences?: boolean
  warn(message: string): void
}

/** The folder in which the disk cache keeps one model's states. */
export class ModelCacheFolder {
  readonly #path: string
  readonly #sequencesFile: string

  /** `identity` lists whatever a state depends on and is known before the context is created. */
  constructor(
    private readonly settings: CacheSettings,
    modelPath: string,
    private readonly identity: readonly unknown[],
  ) {
    this.#path = join(settings.folder, folderName(modelPath, digest(identity)))
    this.#sequencesFile = join(this.#path, "sequences")
  }

  /** The last run's sequence count. Its states load only into a context that has the same count. */
  async readSequenceCount(): Promise<number | undefined> {
    return Number(await readFile(this.#sequencesFile, "utf8").catch(() => "")) || undefined
  }

  /** A failure is only a warning. */
  async open({ sequences, rememberSequences, warn }: OpenOptions): Promise<DiskCache | undefined> {
    try {
      await mkdir(this.#path, { recursive: true })
      if (rememberSequences) await writeFile(this.#sequencesFile, String(sequences))
      return await DiskCache.open(this.settings, this.#path, digest([this.identity, sequences]))
    } catch (error) {
      warn(`The prefix cache cannot use the disk: ${messageOf(error)}`)
      return undefined
    }
  }
}
