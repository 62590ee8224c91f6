import { LocalStore } from "../local-store.js"
import type { Retention } from "../retention.js"
import type { ServerStore } from "../store.js"
import { KeyFile } from "./key-file.js"
import { RecordFiles } from "./record-files.js"
import { UsageFiles } from "./usage-files.js"

export interface StorePaths {
  /** Folders. */
  responses: string
  usage: string
  /** A file. */
  keys: string
}

export class FileStore extends LocalStore implements ServerStore {
  readonly #records: RecordFiles
  readonly #usage: UsageFiles

  constructor(paths: StorePaths, warn: (message: string) => void) {
    const [records, usage] = [new RecordFiles(paths.responses), new UsageFiles(paths.usage, warn)]
    super(records, new KeyFile(paths.keys), usage)
    this.#records = records
    this.#usage = usage
  }

  retain(retention: Retention): Promise<void> {
    return this.#records.retain(retention)
  }

  async close(): Promise<void> {
    this.#usage.flush()
  }
}
