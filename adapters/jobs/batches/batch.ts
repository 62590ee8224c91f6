import * as z from "zod"
import { ProxyError } from "../../internal/errors.js"
import { checkQuery, cursor, writePage } from "../../paging.js"
import { type Resource, resourceIdIn } from "../../resources.js"
import type { JsonObject } from "../../util/json.js"
import { opt, wholeNumber } from "../../util/validate.js"
import type { JobCall, JobTarget, JobWrite } from "../jobs.js"

/** A line that has not been answered by then ends as expired. */
const WINDOW_MS = 24 * 3_600_000
const USUAL_PAGE = 20

/** `after` is OpenAI's, and the other two cursors are Anthropic's. */
const listSchema = z.object({
  limit: opt(wholeNumber(1, 1000)),
  after: opt(cursor),
  after_id: opt(cursor),
  before_id: opt(cursor),
})

/** A line of a job's input. OpenAI's lines have this form already. */
export interface BatchLine {
  custom_id: string
  body: JsonObject
}

/** How a line ended. A reply's `body` is JSON on one line, in the batch's own protocol. */
export type Outcome =
  | { type: "succeeded" | "errored"; status: number; requestId: string | null; body: string }
  | { type: "canceled" | "expired" }

/** Which lines have no result yet. A line is named by its offset in the input. */
export interface Progress {
  /** No line from here on has been started. */
  next: number
  /** The lines in progress. `starts` grows only through crashes, since a server that stops in order takes its start back. */
  open: { at: number; starts: number }[]
}

export interface BatchFields<Own = unknown> extends JobTarget {
  total: number
  counts: Record<Outcome["type"], number>
  progress: Progress
  /** The resources that take the results that succeeded, and all others. */
  results: string
  errors: string
  deadlineMs: number
  cancelledMs?: number
  endedMs?: number
  /** Why the batch stopped early, if it was neither cancelled nor late. */
  failure?: string
  /** What only its vendor's routes need. */
  own: Own
}

export type Batch<Own = unknown> = Resource<BatchFields<Own>>

/** One vendor's spelling of batches. */
export interface BatchFormat<Own = unknown> {
  /** The kind of its resources. */
  kind: string
  errorBody(error: ProxyError): JsonObject
  /** A line of results, without its newline. */
  writeResult(customId: string, outcome: Outcome): string
  /** Adds a reply that succeeded to the batch's own totals. */
  tally?(own: Own, body: string): Own
  /** What else changes when the batch ends. */
  publish?(batch: Batch<Own>): JobWrite[]
}

export function unstartedBatch<Own>(
  given: Pick<BatchFields<Own>, "path" | "headers" | "total" | "results" | "errors" | "own">,
): BatchFields<Own> {
  return {
    ...given,
    counts: { succeeded: 0, errored: 0, canceled: 0, expired: 0 },
    progress: { next: 0, open: [] },
    deadlineMs: Date.now() + WINDOW_MS,
  }
}

/** Adds a member whose value is JSON text already, so that a reply reaches the results byte for byte. */
export function withJsonMember(object: JsonObject, key: string, json: string): string {
  return `${JSON.stringify(object).slice(0, -1)},"${key}":${json}}`
}

/** Reads batches as their clients see them: a cancellation shows before the server that runs the batch has acted on it. */
async function readBatches<Own>({ jobs }: JobCall, read: () => Promise<Batch<Own>[]>): Promise<Batch<Own>[]> {
  // In this order, a batch that stops in between has its cancellation in one place or the other.
  const cancellations = await jobs.cancellations()
  return (await read()).map((batch) => {
    const cancelledMs = batch.fields.cancelledMs ?? cancellations.get(batch.id)
    return { ...batch, fields: { ...batch.fields, cancelledMs } }
  })
}

/** The batch that the path names. */
export async function requireBatch<Own>(call: JobCall, { kind }: BatchFormat<Own>): Promise<Batch<Own>> {
  const id = resourceIdIn(call.name)
  const [batch] = await readBatches(call, async () => {
    const found = id && (await call.resources.get<BatchFields<Own>>(kind, id))
    return found ? [found] : []
  })
  if (batch) return batch
  throw new ProxyError("not-found", `This key has no batch with the id '${call.name}'.`, {
    param: "batch_id",
  })
}

/** A page of batches, the newest first, in the form that both vendors' lists have. */
export async function listBatches<Own>(
  call: JobCall,
  { kind }: BatchFormat<Own>,
  write: (batch: Batch<Own>) => { id: string },
): Promise<JsonObject> {
  const { limit = USUAL_PAGE, after, after_id, before_id } = checkQuery(listSchema, call.wire)
  const order = before_id ? "asc" : "desc"
  const found = await readBatches<Own>(call, () =>
    call.resources.list({ kind, order, after: before_id ?? after_id ?? after, limit: limit + 1 }),
  )
  const page = found.slice(0, limit).map(write)
  return writePage(before_id ? page.toReversed() : page, found.length > limit)
}

export async function cancelBatch<Own>(call: JobCall, format: BatchFormat<Own>): Promise<Batch<Own>> {
  const { id, fields } = await requireBatch(call, format)
  if (fields.endedMs !== undefined && fields.cancelledMs === undefined)
    throw new ProxyError("invalid-request", "This batch has ended, so it cannot be cancelled.")
  await call.jobs.cancel(id)
  return requireBatch(call, format)
}
