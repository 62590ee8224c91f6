import { LRUCache } from "lru-cache"
import type { JsonObject } from "../../adapters/util/json.js"
import type { Store } from "./store.js"
import { addUsage, dayOf, Minutes, type UsageRow } from "./usage.js"

const CHARACTERS_KEPT = 64 * 1024 * 1024

/** For an app that is mounted in someone else's: nothing outlives the process. */
export class MemoryStore implements Store {
  readonly #records: LRUCache<string, string>
  readonly #minutes = new Minutes()
  readonly #days = new Map<string, UsageRow[]>()

  constructor(lifetimeMs: number) {
    const [ttl, sizeCalculation] = [Math.ceil(lifetimeMs), (text: string): number => text.length]
    this.#records = new LRUCache({ ttl, maxSize: CHARACTERS_KEPT, sizeCalculation })
  }

  async get(key: string): Promise<unknown> {
    const text = this.#records.get(key)
    return text && JSON.parse(text)
  }

  async put(key: string, record: JsonObject): Promise<void> {
    this.#records.set(key, JSON.stringify(record))
  }

  async delete(key: string): Promise<void> {
    this.#records.delete(key)
  }

  async admit(key: string, perMinute: number): Promise<number> {
    return this.#minutes.admit(key, perMinute)
  }

  async spend(row: UsageRow): Promise<void> {
    const day = dayOf(Date.now())
    const rows = this.#days.get(day) ?? []
    this.#days.set(day, rows)
    addUsage(rows, row)
  }

  async usage(day: string): Promise<UsageRow[]> {
    return this.#days.get(day) ?? []
  }
}
