import type { ISql, Sql } from "postgres"
import { sumRows, type UsageRow, unpricedRequestsOf } from "../usage.js"

/** Usage by day, and the requests whose reservations it replaces. A writer numbers its batches from 1. */
export interface UsageBatch {
  writer: string
  number: number
  days: Record<string, UsageRow[]>
  released: string[]
}

/** Clients choose models' names, and one that PostgreSQL refuses would keep a whole batch out. */
function storable(name: string): string {
  return name.toWellFormed().replaceAll("\0", "\uFFFD")
}

export async function addUsageRows(sql: ISql, days: UsageBatch["days"]): Promise<void> {
  const rows = Object.entries(days).flatMap(([day, ofDay]) =>
    ofDay.map((row) => ({
      ...row,
      day,
      key: storable(row.key),
      model: storable(row.model),
      unpriced_requests: unpricedRequestsOf(row),
    })),
  )
  // Replicas lock the rows in the same order, and so cannot deadlock.
  await sql`
    INSERT INTO dragoman_usage AS old
    SELECT key, day, model, sum(requests), sum(unpriced_requests), sum(input_tokens), sum(cached_tokens),
      coalesce(sum(cache_write_tokens), 0), sum(output_tokens), coalesce(sum(cost_usd), 0), coalesce(sum(saved_usd), 0)
    FROM jsonb_populate_recordset(NULL::dragoman_usage, ${sql.json(rows)})
    GROUP BY key, day, model ORDER BY key, day, model
    ON CONFLICT (key, day, model) DO UPDATE SET
      requests = old.requests + excluded.requests,
      unpriced_requests = old.unpriced_requests + excluded.unpriced_requests,
      input_tokens = old.input_tokens + excluded.input_tokens,
      cached_tokens = old.cached_tokens + excluded.cached_tokens,
      cache_write_tokens = old.cache_write_tokens + excluded.cache_write_tokens,
      output_tokens = old.output_tokens + excluded.output_tokens,
      cost_usd = old.cost_usd + excluded.cost_usd,
      saved_usd = old.saved_usd + excluded.saved_usd`
}

/** A batch may be sent again, because a connection that breaks does not say whether it was committed. */
export function writeBatch(client: Sql, { writer, number, days, released }: UsageBatch): Promise<void> {
  return client.begin(async (sql) => {
    const { count } = await sql`
      INSERT INTO dragoman_writers AS old VALUES (${writer}::uuid, ${number}::bigint)
      ON CONFLICT (id) DO UPDATE SET batch = excluded.batch WHERE old.batch < excluded.batch`
    if (count === 0) return
    await addUsageRows(sql, days)
    await sql`DELETE FROM dragoman_reservations WHERE request_id = ANY(${released}::text[])`
  })
}

export async function readUsage(sql: Sql, day: string): Promise<UsageRow[]> {
  const found = await sql<{ entry: Required<UsageRow> }[]>`
    SELECT to_jsonb(usage) - 'day' AS entry FROM dragoman_usage AS usage WHERE day = ${day}::date ORDER BY key, model`
  return sumRows(
    found.map(({ entry: { cache_write_tokens, cost_usd, saved_usd, unpriced_requests, ...counts } }) => ({
      ...counts,
      ...(cache_write_tokens > 0 && { cache_write_tokens }),
      ...(unpriced_requests < counts.requests && {
        cost_usd,
        saved_usd,
        ...(unpriced_requests > 0 && { unpriced_requests }),
      }),
    })),
  )
}
