import { roundDollars } from "../../price.js"
import { dayOf, ROWS_PER_DAY, type UsageRow, unpricedRequestsOf } from "../usage.js"
import { attempt, type Database, hasRows, query, type Statement } from "./database.js"
import { release } from "./reservations.js"

export type UsageByDay = Record<string, UsageRow[]>

/** Usage, and the requests whose reservations it replaces. A writer numbers its batches from 1. */
export interface UsageBatch {
  writer: string
  number: number
  days: UsageByDay
  released: string[]
}

/** In the table, a figure that is unknown is 0, and `unpriced_requests` counts every request that has no price. */
export type TableRow = Required<UsageRow> & { day: string }

export const FIGURES = [
  "requests",
  "unpriced_requests",
  "input_tokens",
  "cached_tokens",
  "cache_write_tokens",
  "output_tokens",
  "cost_usd",
  "saved_usd",
] as const

const upsert = query<TableRow>(`
  INSERT INTO dragoman_usage AS old VALUES (
    :key, :day,
    CASE
      WHEN EXISTS (SELECT 1 FROM dragoman_usage WHERE key = :key AND day = :day AND model = :model) THEN :model
      WHEN (SELECT count(*) FROM dragoman_usage WHERE day = :day) < ${ROWS_PER_DAY} THEN :model
      ELSE 'other'
    END,
    ${FIGURES.map((name) => `:${name}`)}
  )
  ON CONFLICT (key, day, model) DO UPDATE SET ${FIGURES.map((name) => `${name} = old.${name} + excluded.${name}`)}`)

const rowsOfDay = query<{ day: string }, Required<UsageRow>>(
  `SELECT key, model, ${FIGURES} FROM dragoman_usage WHERE day = :day ORDER BY key, model`,
)

type BatchId = Pick<UsageBatch, "writer" | "number">

/** For a batch that has been written, the CASE gives NULL, which the column refuses. */
const claimBatch = query<BatchId>(`
  INSERT INTO dragoman_writers AS old VALUES (:writer, :number)
  ON CONFLICT (id) DO UPDATE SET batch = CASE WHEN old.batch < excluded.batch THEN excluded.batch END`)

const findBatch = query<BatchId, unknown>(
  "SELECT 1 FROM dragoman_writers WHERE id = :writer AND batch >= :number",
)

/** Clients choose models' names, and one that the database refuses would keep a whole batch out. */
function storable(name: string): string {
  return name.toWellFormed().replaceAll("\0", "\uFFFD")
}

function tableRowOf(row: UsageRow, day: string): TableRow {
  return {
    day,
    key: storable(row.key),
    model: storable(row.model),
    requests: row.requests,
    unpriced_requests: unpricedRequestsOf(row),
    input_tokens: row.input_tokens,
    cached_tokens: row.cached_tokens,
    cache_write_tokens: row.cache_write_tokens ?? 0,
    output_tokens: row.output_tokens,
    cost_usd: row.cost_usd ?? 0,
    saved_usd: row.saved_usd ?? 0,
  }
}

export function tableRowsOf(days: UsageByDay): TableRow[] {
  return Object.entries(days).flatMap(([day, rows]) => rows.map((row) => tableRowOf(row, day)))
}

export function addToToday(row: UsageRow): Statement {
  return upsert(tableRowOf(row, dayOf(Date.now())))
}

/** Sorted, so that replicas lock the rows in the same order and cannot deadlock. */
export function addToDays(days: UsageByDay): Statement[] {
  const rows = tableRowsOf(days)
  const orderOf = ({ key, day, model }: TableRow): string => `${key}\0${day}\0${model}`
  return rows.sort((a, b) => (orderOf(a) < orderOf(b) ? -1 : 1)).map(upsert)
}

/** A batch counts once however often it is sent, because a connection that breaks does not say whether it committed. */
export async function writeBatch(database: Database, batch: UsageBatch): Promise<void> {
  const releases = batch.released.map((requestId) => release({ requestId }))
  const statements = [claimBatch(batch), ...addToDays(batch.days), ...releases]
  await attempt(database, statements, () => hasRows(database, findBatch(batch)))
}

/** `Store.usage`. */
export async function readUsage(database: Database, day: string): Promise<UsageRow[]> {
  const rows = await database.run([rowsOfDay({ day })])
  return rows.map(({ cache_write_tokens, cost_usd, saved_usd, unpriced_requests, ...counts }) => {
    const row: UsageRow = counts
    if (cache_write_tokens > 0) row.cache_write_tokens = cache_write_tokens
    if (unpriced_requests === row.requests) return row
    row.cost_usd = roundDollars(cost_usd)
    row.saved_usd = roundDollars(saved_usd)
    if (unpriced_requests > 0) row.unpriced_requests = unpriced_requests
    return row
  })
}
