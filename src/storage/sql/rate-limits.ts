import { MINUTE_MS } from "../usage.js"
import { type Database, sql } from "./database.js"

/**
 * `Store.admit`. A request must wait while the `perMinute`th request before it is under a minute old. So the minute
 * slides, and no burst can straddle two.
 */
export async function admit(database: Database, key: string, perMinute: number): Promise<number> {
  const now = new Date()
  const minuteAgo = new Date(now.getTime() - MINUTE_MS).toISOString()
  const next = sql`(SELECT coalesce(max(number), 0) + 1 FROM dragoman_admissions WHERE key = ${key})`
  const findBlocking = sql<{ time: string | Date }>`
    SELECT time FROM dragoman_admissions WHERE key = ${key} AND number = ${next} - ${perMinute} AND time > ${minuteAgo}`
  // Each request removes up to two rows and adds one, so the table shrinks after a burst with no sweep.
  const removeOldest = sql`
    DELETE FROM dragoman_admissions WHERE key = ${key} AND time <= ${minuteAgo}
      AND number <= (SELECT min(number) + 1 FROM dragoman_admissions WHERE key = ${key})`
  const insert = sql`
    INSERT INTO dragoman_admissions SELECT ${key}, ${next}, ${now.toISOString()}
    WHERE NOT EXISTS (${findBlocking}) RETURNING number`
  const admitted = await database.run([removeOldest, insert], { lock: key })
  if (admitted.length > 0) return 0
  const [blocking] = await database.run([findBlocking])
  const freeAt = blocking ? new Date(blocking.time).getTime() + MINUTE_MS : 0
  return Math.max(1, freeAt - Date.now())
}
