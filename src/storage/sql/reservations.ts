import type { Amount, Refusal, Reservation } from "../reservations.js"
import { dayOf, HOUR_MS } from "../usage.js"
import { type Database, query } from "./database.js"

/** A reservation of this age belongs to a process that ended without settling it. */
const ABANDONED_MS = HOUR_MS
const UNITS = ["dollars", "tokens"] as const

/** Whose amounts are summed, and over what time. The request's own reservation is left out. */
interface Scope {
  key: string
  requestId: string
  now: string
  today: string
  firstOfMonth: string
  abandonedBefore: string
}

/** `spent` is what has been used. `taken` adds what the requests in progress hold. */
type Sums = Record<`${"spent" | "taken"}_${keyof Amount}`, number>

/**
 * A process that died did not say what its requests used, and the provider bills for them all the same. So an
 * abandoned reservation counts as spent, until its day or month ends. Rounding removes the noise of binary fractions.
 */
const SUMS = `
  SELECT
    coalesce(sum(tokens) FILTER (WHERE spent AND day = :today), 0) AS spent_tokens,
    coalesce(sum(tokens) FILTER (WHERE NOT spent OR day = :today), 0) AS taken_tokens,
    round(coalesce(sum(dollars) FILTER (WHERE spent), 0), 10) AS spent_dollars,
    round(coalesce(sum(dollars), 0), 10) AS taken_dollars
  FROM (
    SELECT day, input_tokens + output_tokens AS tokens, cost_usd AS dollars, true AS spent
    FROM dragoman_usage WHERE key = :key AND day >= :firstOfMonth
    UNION ALL
    SELECT day, tokens, dollars, time < :abandonedBefore
    FROM dragoman_reservations WHERE key = :key AND day >= :firstOfMonth AND request_id <> :requestId
  ) AS amounts`

const readSums = query<Scope, Sums>(SUMS)

/** The request that crosses a limit may still start, since its true size is not known yet. */
const insertIfUnderLimits = query<Scope & Amount & { maxTokens: number; maxDollars: number }, unknown>(`
  INSERT INTO dragoman_reservations SELECT :requestId, :key, :today, :tokens, :dollars, :now
  FROM (${SUMS}) AS sums WHERE taken_tokens < :maxTokens AND taken_dollars < :maxDollars
  ON CONFLICT (request_id) DO UPDATE SET tokens = excluded.tokens, dollars = excluded.dollars
  RETURNING request_id`)

const removeEarlierMonths = query<Scope>(
  "DELETE FROM dragoman_reservations WHERE key = :key AND day < :firstOfMonth",
)

export const release = query<{ requestId: string }>(
  "DELETE FROM dragoman_reservations WHERE request_id = :requestId",
)

function scopeOf(key: string, requestId: string): Scope {
  const now = Date.now()
  const today = dayOf(now)
  return {
    key,
    requestId,
    now: new Date(now).toISOString(),
    today,
    firstOfMonth: `${today.slice(0, 8)}01`,
    abandonedBefore: new Date(now - ABANDONED_MS).toISOString(),
  }
}

/** `Store.reserve`. */
export async function reserve(
  database: Database,
  { key, requestId, tokens, dollars }: Reservation,
  limits: Partial<Amount>,
): Promise<Refusal | undefined> {
  const scope = scopeOf(key, requestId)
  const { tokens: maxTokens = Number.MAX_SAFE_INTEGER, dollars: maxDollars = Number.MAX_SAFE_INTEGER } =
    limits
  const insert = insertIfUnderLimits({ ...scope, tokens, dollars, maxTokens, maxDollars })
  const reserved = await database.run([removeEarlierMonths(scope), insert], { lock: key })
  if (reserved.length > 0) return undefined

  const [sums] = await database.run([readSums(scope)])
  const unitAtLimit = (kind: "spent" | "taken"): keyof Amount | undefined =>
    UNITS.find((unit) => (sums?.[`${kind}_${unit}`] ?? 0) >= (limits[unit] ?? Number.POSITIVE_INFINITY))
  const usedUp = unitAtLimit("spent")
  if (usedUp) return { unit: usedUp, by: "usage" }
  // Neither is at its limit if a reservation was released between the two queries.
  return {
    unit: unitAtLimit("taken") ?? (limits.dollars === undefined ? "tokens" : "dollars"),
    by: "reservations",
  }
}

export async function spentBy(database: Database, key: string): Promise<Amount> {
  const [sums] = await database.run([readSums(scopeOf(key, ""))])
  return { tokens: sums?.spent_tokens ?? 0, dollars: sums?.spent_dollars ?? 0 }
}
