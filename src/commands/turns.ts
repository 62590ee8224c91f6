import pLimit from "p-limit"
import { Notifier } from "../util/notifier.js"

/** Stands for the owner of a cache that holds several keys' prompts, which no key may therefore read. */
const MIXED = Symbol("mixed")

/** Who asks, and what the request does with the server's prompt cache. */
export interface CacheAccess {
  owner: string
  /** An embedding "writes": it may leave its text in the cache, but reports no hit. Speech and counts are "none". */
  access: "reads" | "writes" | "none"
  /** Set for a multipart request, such as a transcription, which cannot name a slot. */
  isForm?: boolean
}

/**
 * Keeps one key's prompts at a time in a cache that cannot tell keys apart. Requests enter in order. Before another
 * key may read the cache, the running requests end and the cache is emptied.
 */
export class Turns {
  /** Set once the cache keeps keys apart by other means. Every request then enters at once. */
  isOpen = false
  #owner?: string | typeof MIXED
  #running = 0
  readonly #inOrder = pLimit(1)
  readonly #left = new Notifier()

  constructor(private readonly emptyCache: () => Promise<void>) {}

  /** Resolves when the request may run. It must then call `leave`. */
  enter({ owner, access }: CacheAccess, signal: AbortSignal): Promise<void> {
    return this.#inOrder(async () => {
      if (access === "reads" && this.#holdsOthers(owner)) {
        await this.#left.until(() => this.#running === 0, signal)
        await this.emptyCache()
        this.#owner = undefined
      }
      signal.throwIfAborted()
      if (access !== "none") this.#owner = this.#holdsOthers(owner) ? MIXED : owner
      this.#running++
    })
  }

  leave(): void {
    this.#running--
    this.#left.notify()
  }

  /** Makes keys take turns again. A cache that was open may hold any key's prompts. */
  close(): void {
    if (this.isOpen) this.#owner = MIXED
    this.isOpen = false
  }

  #holdsOthers(owner: string): boolean {
    return !this.isOpen && this.#owner !== undefined && this.#owner !== owner
  }
}
