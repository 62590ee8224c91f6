import type { KeyStore } from "./keys.js"
import {
  type Amount,
  heldBeside,
  type Refusal,
  type Reservation,
  refusalOf,
  spentOf,
} from "./reservations.js"
import type { RecordStore, Store } from "./store.js"
import { admitInto, dayOf, earlierDaysOf, sumRows, type UsageRow } from "./usage.js"

export interface UsageLog {
  /** Resolves once the row is in today's sums. */
  add(row: UsageRow): Promise<void>
  /** Today's array is the live one, which `add` changes. */
  rows(day: string): Promise<UsageRow[]>
}

/** A store that one process has to itself. What counts for only a minute or a request is in memory, and ends with it. */
export class LocalStore implements Store {
  readonly #minutes = new Map<string, number[]>()
  readonly #reservations = new Map<string, Reservation>()
  #earlier?: { today: string; rows: Promise<UsageRow[]> }

  constructor(
    readonly records: RecordStore,
    readonly keys: KeyStore,
    private readonly log: UsageLog,
  ) {}

  async admit(key: string, perMinute: number): Promise<number> {
    const times = this.#minutes.get(key) ?? []
    this.#minutes.set(key, times)
    return admitInto(times, perMinute, Date.now())
  }

  async reserve(reservation: Reservation, limits: Partial<Amount>): Promise<Refusal | undefined> {
    const spent = spentOf(reservation.key, ...(await this.#month()))
    const refusal = refusalOf(spent, heldBeside(reservation, this.#reservations.values()), limits)
    if (!refusal) this.#reservations.set(reservation.requestId, reservation)
    return refusal
  }

  async settle(requestId: string, row: UsageRow | undefined): Promise<void> {
    if (row) await this.log.add(row)
    this.#reservations.delete(requestId)
  }

  usage(day: string): Promise<UsageRow[]> {
    return this.log.rows(day)
  }

  async spentBy(keys: string[]): Promise<Amount[]> {
    const month = await this.#month()
    return keys.map((key) => spentOf(key, ...month))
  }

  #month(): Promise<[today: UsageRow[], earlier: UsageRow[]]> {
    const today = dayOf(Date.now())
    if (this.#earlier?.today !== today) {
      const days = Promise.all(earlierDaysOf(today).map((day) => this.log.rows(day)))
      this.#earlier = { today, rows: days.then((rows) => sumRows(rows.flat())) }
    }
    return Promise.all([this.log.rows(today), this.#earlier.rows])
  }
}
