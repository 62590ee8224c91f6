import { DurableObject } from "cloudflare:workers"
import { addKeyTo, revokeKeyIn, type StoredKey } from "../keys.js"
import {
  ABANDONED_MS,
  type Amount,
  heldBeside,
  type Refusal,
  type Reservation,
  refusalOf,
  spentOf,
} from "../reservations.js"
import { type Retention, tooLargeToKeep } from "../retention.js"
import { addUsage, admitInto, dayOf, earlierDaysOf, sumRows, type UsageRow } from "../usage.js"
import { RecordTables } from "./record-tables.js"

const HOUR_MS = 3_600_000
/** Deletions that follow each other share one sweep. */
const AFTER_DELETION_MS = 1000

/** A Worker can be ended before it settles, so a reservation expires. Those of release 0.1.0 hold no dollars. */
type StoredReservation = Omit<Reservation, "dollars"> & { dollars?: number; expires: number }

/** The Worker's stored responses, keys and counters. Each method runs whole before the next, which makes the limits exact. */
export class Records extends DurableObject {
  readonly #kv = this.ctx.storage.kv
  readonly #tables = new RecordTables(this.ctx.storage)
  /** At least the size of the records. A sweep makes it exact. */
  #bytes = this.ctx.storage.sql.databaseSize
  #earlier?: { today: string; rows: UsageRow[] }

  read(key: string): string[] {
    return this.#tables.read(key)
  }

  async write(key: string, text: string, parent: string | undefined, retention: Retention): Promise<boolean> {
    if (parent && this.#tables.expiryOf(parent) === undefined) return false
    const [bytes, expires] = [new TextEncoder().encode(text), Math.ceil(Date.now() + retention.lifetimeMs)]
    this.#tables.write(key, bytes, parent, expires)
    this.#bytes += bytes.length
    if (this.#bytes > retention.maxBytes) this.#bytes = this.#tables.sweep(retention.maxBytes).keptBytes
    if (this.#tables.expiryOf(key) === undefined) throw tooLargeToKeep()
    await this.#sweepBy(expires)
    return true
  }

  async remove(key: string): Promise<void> {
    this.#tables.expire(key)
    await this.#sweepBy(Date.now() + AFTER_DELETION_MS)
  }

  /** Removes what has expired, at most once an hour. The size is held to its cap by `write`. */
  override async alarm(): Promise<void> {
    const { keptBytes, next } = this.#tables.sweep(Number.POSITIVE_INFINITY)
    this.#bytes = keptBytes
    if (next) await this.ctx.storage.setAlarm(Math.max(next, Date.now() + HOUR_MS))
  }

  admit(key: string, perMinute: number): number {
    const times = this.#kv.get<number[]>(`minute_1:${key}`) ?? []
    const waitMs = admitInto(times, perMinute, Date.now())
    if (waitMs === 0) this.#kv.put(`minute_1:${key}`, times)
    return waitMs
  }

  reserve(reservation: Reservation, limits: Partial<Amount>): Refusal | undefined {
    const now = Date.now()
    const held: Reservation[] = []
    for (const [name, other] of [...this.#kv.list<StoredReservation>({ prefix: "reserved_1:" })]) {
      if (other.expires > now) held.push({ dollars: 0, ...other })
      else this.#kv.delete(name)
    }
    const refusal = refusalOf(
      spentOf(reservation.key, ...this.#month()),
      heldBeside(reservation, held),
      limits,
    )
    if (!refusal)
      this.#kv.put(`reserved_1:${reservation.requestId}`, { ...reservation, expires: now + ABANDONED_MS })
    return refusal
  }

  settle(requestId: string, row: UsageRow | undefined): void {
    this.#kv.delete(`reserved_1:${requestId}`)
    if (!row) return
    const day = dayOf(Date.now())
    const rows = this.usage(day)
    addUsage(rows, row)
    this.#kv.put(`usage_1:${day}`, rows)
  }

  usage(day: string): UsageRow[] {
    return this.#kv.get<UsageRow[]>(`usage_1:${day}`) ?? []
  }

  spentBy(keys: string[]): Amount[] {
    const month = this.#month()
    return keys.map((key) => spentOf(key, ...month))
  }

  listKeys(): StoredKey[] {
    return this.#kv.get<StoredKey[]>("keys_1") ?? []
  }

  addKey(key: StoredKey): boolean {
    return this.#changeKeys((keys) => addKeyTo(keys, key))
  }

  revokeKey(name: string, time: string): boolean {
    return this.#changeKeys((keys) => revokeKeyIn(keys, name, time))
  }

  #changeKeys(edit: (keys: StoredKey[]) => boolean): boolean {
    const keys = this.listKeys()
    const changed = edit(keys)
    if (changed) this.#kv.put("keys_1", keys)
    return changed
  }

  #month(): [today: UsageRow[], earlier: UsageRow[]] {
    const today = dayOf(Date.now())
    if (this.#earlier?.today !== today)
      this.#earlier = { today, rows: sumRows(earlierDaysOf(today).flatMap((day) => this.usage(day))) }
    return [this.usage(today), this.#earlier.rows]
  }

  async #sweepBy(time: number): Promise<void> {
    const alarm = await this.ctx.storage.getAlarm()
    if (alarm === null || alarm > time) await this.ctx.storage.setAlarm(time)
  }
}
