import { MemoryRecords } from "./memory-records.js"
import { type Reservation, Reservations } from "./reservations.js"
import type { Retention } from "./retention.js"
import type { RecordStore, Store } from "./store.js"
import { addUsage, dayOf, Minutes, type UsageRow } from "./usage.js"

/** For an app that is mounted in someone else's: nothing outlives the process. */
export class MemoryStore implements Store {
  readonly records: RecordStore
  readonly #minutes = new Minutes()
  readonly #reservations = new Reservations()
  readonly #days = new Map<string, UsageRow[]>()

  constructor(retention: Retention) {
    this.records = new MemoryRecords(retention)
  }

  async admit(key: string, perMinute: number): Promise<number> {
    return this.#minutes.admit(key, perMinute)
  }

  async reserve(reservation: Reservation, tokensPerDay: number): Promise<boolean> {
    return this.#reservations.reserve(reservation, this.#today(), tokensPerDay)
  }

  async settle(requestId: string, row: UsageRow | undefined): Promise<void> {
    if (row) addUsage(this.#today(), row)
    this.#reservations.release(requestId)
  }

  async usage(day: string): Promise<UsageRow[]> {
    return this.#days.get(day) ?? []
  }

  #today(): UsageRow[] {
    const day = dayOf(Date.now())
    const rows = this.#days.get(day) ?? []
    this.#days.set(day, rows)
    return rows
  }
}
