import type { Amount, Refusal, Reservation } from "../reservations.js"
import { dayOf, HOUR_MS } from "../usage.js"
import { type Database, type Statement, sql } from "./database.js"

/** A reservation of this age belongs to a process that ended without settling it. */
const ABANDONED_MS = HOUR_MS
const UNITS = ["dollars", "tokens"] as const
const NO_LIMIT = Number.MAX_SAFE_INTEGER

/** `spent` is what has been used. `taken` adds what the requests in progress hold. */
type Sums = Record<`${"spent" | "taken"}_${keyof Amount}`, number>

const firstOfMonth = (day: string): string => `${day.slice(0, 8)}01`

/**
 * A process that died did not say what its requests used, and the provider bills for them all the same. So an
 * abandoned reservation counts as spent, until its day or month ends. Rounding removes the noise of binary fractions.
 */
function sumsOf(key: string, today: string, exceptRequest: string): Statement<Sums> {
  const thisMonth = sql`key = ${key} AND day >= ${firstOfMonth(today)}`
  return sql`
    SELECT
      coalesce(sum(tokens) FILTER (WHERE spent AND day = ${today}), 0) AS spent_tokens,
      coalesce(sum(tokens) FILTER (WHERE NOT spent OR day = ${today}), 0) AS taken_tokens,
      round(coalesce(sum(dollars) FILTER (WHERE spent), 0), 10) AS spent_dollars,
      round(coalesce(sum(dollars), 0), 10) AS taken_dollars
    FROM (
      SELECT day, input_tokens + output_tokens AS tokens, cost_usd AS dollars, true AS spent
      FROM dragoman_usage WHERE ${thisMonth}
      UNION ALL
      SELECT day, tokens, dollars, time < ${new Date(Date.now() - ABANDONED_MS).toISOString()}
      FROM dragoman_reservations WHERE ${thisMonth} AND request_id <> ${exceptRequest}
    ) AS amounts`
}

/** `Store.reserve`. The request that crosses a limit may still start, since its true size is not known yet. */
export async function reserve(
  database: Database,
  { key, requestId, tokens, dollars }: Reservation,
  limits: Partial<Amount>,
): Promise<Refusal | undefined> {
  const today = dayOf(Date.now())
  const readSums = sumsOf(key, today, requestId)
  const removeOld = sql`DELETE FROM dragoman_reservations WHERE key = ${key} AND day < ${firstOfMonth(today)}`
  const insert = sql`
    INSERT INTO dragoman_reservations
    SELECT ${requestId}, ${key}, ${today}, ${tokens}, ${dollars}, ${new Date().toISOString()} FROM (${readSums}) AS sums
    WHERE taken_tokens < ${limits.tokens ?? NO_LIMIT} AND taken_dollars < ${limits.dollars ?? NO_LIMIT}
    ON CONFLICT (request_id) DO UPDATE SET tokens = excluded.tokens, dollars = excluded.dollars RETURNING request_id`
  const reserved = await database.run([removeOld, insert], { lock: key })
  if (reserved.length > 0) return undefined

  const [sums] = await database.run([readSums])
  const unitAtLimit = (kind: "spent" | "taken"): keyof Amount | undefined =>
    UNITS.find((unit) => (sums?.[`${kind}_${unit}`] ?? 0) >= (limits[unit] ?? NO_LIMIT))
  const usedUp = unitAtLimit("spent")
  if (usedUp) return { unit: usedUp, by: "usage" }
  // Neither is at its limit if a reservation was released between the two queries.
  const unit = unitAtLimit("taken") ?? (limits.dollars === undefined ? "tokens" : "dollars")
  return { unit, by: "reservations" }
}

export function release(requestId: string): Statement {
  return sql`DELETE FROM dragoman_reservations WHERE request_id = ${requestId}`
}

export async function spentBy(database: Database, key: string): Promise<Amount> {
  const [sums] = await database.run([sumsOf(key, dayOf(Date.now()), "")])
  return { tokens: sums?.spent_tokens ?? 0, dollars: sums?.spent_dollars ?? 0 }
}
