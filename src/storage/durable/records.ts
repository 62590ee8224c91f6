import { DurableObject } from "cloudflare:workers"
import { concat, split } from "../../util/bytes.js"
import { addUsage, admitInto, dayOf, type UsageRow } from "../usage.js"

/** A row holds at most 2 MB. */
const ROW_BYTES = 1_000_000

/** Format 1. A later one gets tables of its own, and moves these into them. */
const TABLES = `
  CREATE TABLE IF NOT EXISTS records_1 (key TEXT, part INTEGER, bytes BLOB, expires INTEGER, PRIMARY KEY (key, part));
  CREATE INDEX IF NOT EXISTS records_1_expires ON records_1 (expires);
`

/** The Worker's stored responses and counters. Each method runs whole before the next, which makes the limits exact. */
export class Records extends DurableObject {
  readonly #sql = this.ctx.storage.sql
  readonly #kv = this.ctx.storage.kv

  constructor(state: DurableObjectState, env: Cloudflare.Env) {
    super(state, env)
    this.#sql.exec(TABLES)
  }

  read(key: string): Uint8Array | undefined {
    const query = "SELECT bytes FROM records_1 WHERE key = ? AND expires > ? ORDER BY part"
    const rows = this.#sql.exec<{ bytes: ArrayBuffer }>(query, key, Date.now()).toArray()
    return rows.length > 0 ? concat(rows.map(({ bytes }) => new Uint8Array(bytes))) : undefined
  }

  async write(key: string, record: Uint8Array, lifetimeMs: number): Promise<void> {
    const expires = Math.ceil(Date.now() + lifetimeMs)
    this.remove(key)
    for (const [part, bytes] of split(record, ROW_BYTES).entries())
      this.#sql.exec("INSERT INTO records_1 VALUES (?, ?, ?, ?)", key, part, bytes.slice().buffer, expires)
    const alarm = await this.ctx.storage.getAlarm()
    if (alarm === null || alarm > expires) await this.ctx.storage.setAlarm(expires)
  }

  remove(key: string): void {
    this.#sql.exec("DELETE FROM records_1 WHERE key = ?", key)
  }

  /** Deletes what has expired, at most once an hour. */
  override async alarm(): Promise<void> {
    this.#sql.exec("DELETE FROM records_1 WHERE expires <= ?", Date.now())
    const { next } = this.#sql
      .exec<{ next: number | null }>("SELECT min(expires) AS next FROM records_1")
      .one()
    if (next !== null) await this.ctx.storage.setAlarm(Math.max(next, Date.now() + 3_600_000))
  }

  admit(key: string, perMinute: number): number {
    const times = this.#kv.get<number[]>(`minute_1:${key}`) ?? []
    const waitMs = admitInto(times, perMinute, Date.now())
    if (waitMs === 0) this.#kv.put(`minute_1:${key}`, times)
    return waitMs
  }

  spend(row: UsageRow): void {
    const day = dayOf(Date.now())
    const rows = this.usage(day)
    addUsage(rows, row)
    this.#kv.put(`usage_1:${day}`, rows)
  }

  usage(day: string): UsageRow[] {
    return this.#kv.get<UsageRow[]>(`usage_1:${day}`) ?? []
  }
}
