import { MINUTE_MS } from "../usage.js"
import { type Database, query } from "./database.js"

// A request must wait while the `perMinute`th request before it is under a minute old. So the minute slides, and no
// burst can straddle two.

interface Admission {
  key: string
  perMinute: number
  now: string
  minuteAgo: string
}

const LAST_NUMBER = "(SELECT coalesce(max(number), 0) FROM dragoman_admissions WHERE key = :key)"

const BLOCKING = `
  SELECT time FROM dragoman_admissions
  WHERE key = :key AND number = ${LAST_NUMBER} + 1 - :perMinute AND time > :minuteAgo`

const findBlocking = query<Admission, { time: string | Date }>(BLOCKING)

const insertUnlessBlocked = query<Admission, unknown>(`
  INSERT INTO dragoman_admissions SELECT :key, ${LAST_NUMBER} + 1, :now
  WHERE NOT EXISTS (${BLOCKING}) RETURNING number`)

/** Each request removes up to two rows and adds one, so the table shrinks after a burst with no sweep. */
const removeOldest = query<Admission>(`
  DELETE FROM dragoman_admissions WHERE key = :key AND time <= :minuteAgo
    AND number <= (SELECT min(number) + 1 FROM dragoman_admissions WHERE key = :key)`)

/** `Store.admit`. */
export async function admit(database: Database, key: string, perMinute: number): Promise<number> {
  const now = new Date()
  const minuteAgo = new Date(now.getTime() - MINUTE_MS)
  const admission = { key, perMinute, now: now.toISOString(), minuteAgo: minuteAgo.toISOString() }
  const admitted = await database.run([removeOldest(admission), insertUnlessBlocked(admission)], {
    lock: key,
  })
  if (admitted.length > 0) return 0
  const [blocking] = await database.run([findBlocking(admission)])
  const freeAt = blocking ? new Date(blocking.time).getTime() + MINUTE_MS : 0
  return Math.max(1, freeAt - Date.now())
}
