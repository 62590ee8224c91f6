import type { Fragment, PendingQuery, Row, Sql } from "postgres"
import { ABANDONED_MS, type Amount, type Refusal, type Reservation, refusalOf } from "../reservations.js"
import { dayOf, MINUTE_MS } from "../usage.js"

// Each check is one round trip: a batch that takes the key's lock, and then reads and writes under it.

/**
 * The commit does not wait for the disk, since a crash of the database may well forget a minute or a reservation.
 * The tables are small but full of dead rows, which only a plain index scan learns to skip.
 */
function lock(sql: Sql, key: string): PendingQuery<Row[]> {
  return sql`
    SELECT pg_advisory_xact_lock(hashtext('dragoman_limits'), hashtext(${key})),
      set_config('synchronous_commit', 'off', true),
      set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true)`
}

/** `Store.admit`, by the database's clock. A request must wait while the `perMinute`th before it is under a minute old. */
export async function admit(sql: Sql, key: string, perMinute: number): Promise<number> {
  const [, [blocking]] = await sql.batch([
    lock(sql, key),
    sql<{ wait_ms: number }[]>`
      WITH next AS (
        SELECT coalesce(max(number), 0) + 1 AS number FROM dragoman_admissions WHERE key = ${key}
      ), blocking AS (
        SELECT ${MINUTE_MS}::float8 - 1000 * date_part('epoch', clock_timestamp() - time) AS wait_ms
        FROM dragoman_admissions WHERE key = ${key} AND number = (SELECT number FROM next) - ${perMinute}::bigint
      ), admitted AS (
        INSERT INTO dragoman_admissions SELECT ${key}, number, clock_timestamp() FROM next
        WHERE NOT EXISTS (SELECT FROM blocking WHERE wait_ms > 0)
      )
      SELECT wait_ms FROM blocking WHERE wait_ms > 0`,
  ])
  return blocking?.wait_ms ?? 0
}

interface Sums {
  spent_tokens: number
  spent_dollars: number
  held_tokens: number
  held_dollars: number
}

/**
 * A key's `Sums`. A replica that died did not say what its requests used, and the provider bills for them all the
 * same. So an abandoned reservation counts as spent, until its day or month ends.
 */
function sumsOf(sql: Sql, key: string, exceptRequest: string): Fragment {
  const today = dayOf(Date.now())
  const month = `${today.slice(0, 8)}01`
  return sql`
    SELECT
      coalesce(sum(tokens) FILTER (WHERE spent AND day = ${today}::date), 0)::float8 AS spent_tokens,
      coalesce(sum(dollars) FILTER (WHERE spent), 0)::float8 AS spent_dollars,
      coalesce(sum(tokens) FILTER (WHERE NOT spent), 0)::float8 AS held_tokens,
      coalesce(sum(dollars) FILTER (WHERE NOT spent), 0)::float8 AS held_dollars
    FROM (
      SELECT day, input_tokens + output_tokens AS tokens, cost_usd AS dollars, true AS spent
      FROM dragoman_usage WHERE key = ${key} AND day >= ${month}::date
      UNION ALL
      SELECT day, tokens, dollars, time < now() - make_interval(secs => ${ABANDONED_MS / 1000}::float8)
      FROM dragoman_reservations WHERE key = ${key} AND day >= ${month}::date AND request_id <> ${exceptRequest}
    ) AS amounts`
}

function spentIn(sums: Sums | undefined): Amount {
  return { tokens: sums?.spent_tokens ?? 0, dollars: sums?.spent_dollars ?? 0 }
}

export async function spentBy(sql: Sql, key: string): Promise<Amount> {
  const [sums] = await sql<Sums[]>`${sumsOf(sql, key, "")}`
  return spentIn(sums)
}

/** The insert's condition is that of `refusalOf`, on the same numbers. */
export async function reserve(
  sql: Sql,
  { requestId, key, tokens, dollars }: Reservation,
  limits: Partial<Amount>,
): Promise<Refusal | undefined> {
  const [, [sums]] = await sql.batch([
    lock(sql, key),
    sql<Sums[]>`
      WITH sums AS (${sumsOf(sql, key, requestId)}), reserved AS (
        INSERT INTO dragoman_reservations (request_id, key, day, tokens, dollars)
        SELECT ${requestId}, ${key}, ${dayOf(Date.now())}::date, ${tokens}::float8, ${dollars}::float8 FROM sums
        WHERE spent_tokens + held_tokens < coalesce(${limits.tokens ?? null}::float8, 'Infinity')
          AND spent_dollars + held_dollars < coalesce(${limits.dollars ?? null}::float8, 'Infinity')
        ON CONFLICT (request_id) DO UPDATE SET tokens = excluded.tokens, dollars = excluded.dollars
      )
      SELECT * FROM sums`,
  ])
  return refusalOf(
    spentIn(sums),
    { tokens: sums?.held_tokens ?? 0, dollars: sums?.held_dollars ?? 0 },
    limits,
  )
}

/** Removes the rows that no limit counts any more. */
export async function pruneLimits(sql: Sql): Promise<void> {
  await sql`DELETE FROM dragoman_admissions WHERE time < now() - interval '1 minute'`
  await sql`DELETE FROM dragoman_reservations WHERE time < now() - interval '32 days'`
}
