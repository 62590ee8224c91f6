import { planSweep, type RecordEntry, type Retention, tooLargeToKeep } from "./retention.js"
import type { RecordStore } from "./store.js"

/** The app lives in someone else's process, so it takes no more memory than this. Sizes here are in characters. */
const MOST_KEPT = 64 * 1024 * 1024
const SWEEP_MS = 60 * 60_000

export class MemoryRecords implements RecordStore {
  readonly #entries = new Map<string, RecordEntry & { text: string }>()
  readonly #maxBytes: number
  #bytes = 0
  #sweptAt = Date.now()

  constructor(private readonly retention: Retention) {
    this.#maxBytes = Math.min(retention.maxBytes, MOST_KEPT)
  }

  async read(key: string): Promise<string[]> {
    const texts: string[] = []
    let entry = this.#entries.get(key)
    if (!entry || entry.expires <= Date.now()) return texts
    for (; entry; entry = this.#entries.get(entry.parent ?? "")) texts.push(entry.text)
    return texts
  }

  async write(key: string, text: string, parent?: string): Promise<boolean> {
    if (parent && !this.#entries.has(parent)) return false
    const now = Date.now()
    this.#entries.set(key, {
      key,
      parent,
      text,
      bytes: text.length,
      expires: now + this.retention.lifetimeMs,
    })
    this.#bytes += text.length
    if (this.#bytes > this.#maxBytes || now > this.#sweptAt + SWEEP_MS) this.#sweep()
    if (!this.#entries.has(key)) throw tooLargeToKeep()
    return true
  }

  async delete(key: string): Promise<void> {
    const entry = this.#entries.get(key)
    if (entry) entry.expires = 0
    this.#sweep()
  }

  #sweep(): void {
    this.#sweptAt = Date.now()
    // The newest come first, for those that were written in the same millisecond.
    const { remove, keptBytes } = planSweep(
      [...this.#entries.values()].reverse(),
      this.#maxBytes,
      this.#sweptAt,
    )
    for (const key of remove) this.#entries.delete(key)
    this.#bytes = keptBytes
  }
}
