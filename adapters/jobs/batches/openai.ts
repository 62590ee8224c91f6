import type { BatchError, BatchUsage, Batch as WireBatch } from "openai/resources/batches"
import * as z from "zod"
import { type FileFields, Files, openaiFileId } from "../../files/files.js"
import { invalid, ProxyError } from "../../internal/errors.js"
import { errorResponse } from "../../openai/shared/inbound/write-error.js"
import { newResourceId } from "../../resources.js"
import { randomId, unixTime } from "../../util/ids.js"
import { isObject, type JsonObject, tryParse } from "../../util/json.js"
import { check, opt } from "../../util/validate.js"
import type { WireRequest } from "../../wire.js"
import { type JobCall, type JobWrite, jobRoute, targetOf } from "../jobs.js"
import { LineReader } from "../line-reader.js"
import {
  type Batch,
  type BatchFields,
  type BatchFormat,
  cancelBatch,
  listBatches,
  type Outcome,
  requireBatch,
  unstartedBatch,
  withJsonMember,
} from "./batch.js"
import { checkFile, withVersion } from "./check-file.js"

const MOST_MB = 200
const ENDPOINTS = [
  "/v1/responses",
  "/v1/chat/completions",
  "/v1/completions",
  "/v1/embeddings",
  "/v1/moderations",
  "/v1/images/generations",
  "/v1/images/edits",
]
const UNANSWERED = {
  canceled: { code: "batch_cancelled", message: "The batch was cancelled before this request was answered." },
  expired: { code: "batch_expired", message: "The batch's 24 hours ended before this request was answered." },
}

const createSchema = z.object({
  input_file_id: z.string(),
  endpoint: z.string(),
  completion_window: z.literal("24h"),
  metadata: opt(
    z
      .record(z.string().max(64), z.string().max(512))
      .refine((pairs) => Object.keys(pairs).length <= 16, "may have at most 16 keys"),
  ),
  output_expires_after: opt(
    z.object({ anchor: z.literal("created_at"), seconds: z.number().min(3600).max(2_592_000) }),
  ),
})

/** The fields that only an OpenAI batch has. */
interface Own {
  echo: Pick<WireBatch, "input_file_id" | "endpoint" | "completion_window" | "metadata">
  outputLifetimeMs: number
  /** The faults of its file. If there are any, nothing was run. */
  errors: BatchError[]
  tokens: { input: number; cached: number; output: number; reasoning: number }
}

const batchName = (id: string): string => `batch_${id}`

function writeResult(custom_id: string, outcome: Outcome): string {
  const line = { id: randomId("batch_req_"), custom_id }
  if (!("body" in outcome))
    return JSON.stringify({ ...line, response: null, error: UNANSWERED[outcome.type] })
  const head = { status_code: outcome.status, request_id: outcome.requestId }
  return withJsonMember({ ...line, error: null }, "response", withJsonMember(head, "body", outcome.body))
}

function tally(own: Own, body: string): Own {
  const objectIn = (value: unknown): JsonObject => (isObject(value) ? value : {})
  const count = (value: unknown): number => Number(value) || 0
  const usage = objectIn(objectIn(tryParse(body)).usage)
  const inputDetails = objectIn(usage.input_tokens_details ?? usage.prompt_tokens_details)
  const outputDetails = objectIn(usage.output_tokens_details ?? usage.completion_tokens_details)
  const { input, cached, output, reasoning } = own.tokens
  const tokens = {
    input: input + count(usage.input_tokens ?? usage.prompt_tokens),
    cached: cached + count(inputDetails.cached_tokens),
    output: output + count(usage.output_tokens ?? usage.completion_tokens),
    reasoning: reasoning + count(outputDetails.reasoning_tokens),
  }
  return { ...own, tokens }
}

function failedCount({ counts }: BatchFields): number {
  return counts.errored + counts.canceled + counts.expired
}

function outputFile(batchId: string, suffix: string): FileFields {
  return {
    filename: `${batchName(batchId)}_${suffix}.jsonl`,
    mediaType: "application/jsonl",
    purpose: "batch_output",
  }
}

/** Makes the two files visible. One with no line is deleted. */
function publish({ id, fields }: Batch<Own>): JobWrite[] {
  const expiresMs = Date.now() + fields.own.outputLifetimeMs
  return [
    {
      id: fields.results,
      fields: outputFile(id, "output"),
      expiresMs,
      deletes: fields.counts.succeeded === 0,
    },
    { id: fields.errors, fields: outputFile(id, "error"), expiresMs, deletes: failedCount(fields) === 0 },
  ]
}

export const openaiBatches: BatchFormat<Own> = {
  kind: "openai-batch",
  errorBody: (error) => errorResponse(error).body,
  writeResult,
  tally,
  publish,
}

function statusOf({ own, failure, counts, cancelledMs, endedMs }: BatchFields<Own>): WireBatch["status"] {
  if (endedMs === undefined) return cancelledMs === undefined ? "in_progress" : "cancelling"
  if (own.errors.length > 0 || failure) return "failed"
  if (cancelledMs !== undefined) return "cancelled"
  return counts.expired > 0 ? "expired" : "completed"
}

function writeUsage({ input, cached, output, reasoning }: Own["tokens"]): BatchUsage {
  return {
    input_tokens: input,
    input_tokens_details: { cached_tokens: cached },
    output_tokens: output,
    output_tokens_details: { reasoning_tokens: reasoning },
    total_tokens: input + output,
  }
}

function writeBatch({ id, createdMs, fields }: Batch<Own>): JsonObject & { id: string } {
  const { own, counts, failure, endedMs } = fields
  const status = statusOf(fields)
  const seconds = (ms: number | undefined): number | null => (ms === undefined ? null : unixTime(ms))
  const endedAs = (ending: WireBatch["status"]): number | null =>
    status === ending ? seconds(endedMs) : null
  const fileWith = (lines: number, file: string): string | null =>
    endedMs !== undefined && lines > 0 ? openaiFileId({ id: file }) : null
  const errors = failure ? [{ code: "batch_failed", message: failure, param: null, line: null }] : own.errors
  return {
    id: batchName(id),
    object: "batch",
    ...own.echo,
    status,
    errors: errors.length > 0 ? { object: "list", data: errors } : null,
    output_file_id: fileWith(counts.succeeded, fields.results),
    error_file_id: fileWith(failedCount(fields), fields.errors),
    created_at: seconds(createdMs),
    in_progress_at: own.errors.length > 0 ? null : seconds(createdMs),
    expires_at: seconds(fields.deadlineMs),
    finalizing_at: endedAs("completed"),
    completed_at: endedAs("completed"),
    failed_at: endedAs("failed"),
    expired_at: endedAs("expired"),
    cancelling_at: seconds(fields.cancelledMs),
    cancelled_at: endedAs("cancelled"),
    request_counts: { total: fields.total, completed: counts.succeeded, failed: failedCount(fields) },
    usage: writeUsage(own.tokens),
  } satisfies Partial<Record<keyof WireBatch, unknown>>
}

async function create({ resources, jobs, wire }: JobCall): Promise<JsonObject> {
  const { output_expires_after, metadata = null, ...asked } = check(createSchema, wire.body)
  const path = withVersion(asked.endpoint)
  if (!ENDPOINTS.includes(path)) throw invalid("endpoint", `must be one of ${ENDPOINTS.join(", ")}`)
  const files = new Files(resources)
  const file = await files.require(asked.input_file_id, "input_file_id")
  if (file.bytes > MOST_MB * 1e6)
    throw new ProxyError("too-large", `A batch's file may hold at most ${MOST_MB} MB`, {
      param: "input_file_id",
    })

  const { total, errors } = await checkFile(new LineReader(resources, file), path)
  const askedLifetimeMs = (output_expires_after?.seconds ?? Number.POSITIVE_INFINITY) * 1000
  const fields = unstartedBatch<Own>({
    ...targetOf(path, wire),
    total,
    results: newResourceId(),
    errors: newResourceId(),
    own: {
      echo: { ...asked, metadata },
      outputLifetimeMs: Math.min(askedLifetimeMs, resources.lifetimeMs),
      errors,
      tokens: { input: 0, cached: 0, output: 0, reasoning: 0 },
    },
  })
  const { kind } = openaiBatches
  if (errors.length > 0)
    return writeBatch(await resources.create({ kind, fields: { ...fields, total: 0, endedMs: Date.now() } }))

  const id = newResourceId()
  const expiresMs = fields.deadlineMs + resources.lifetimeMs
  const unfinished: FileFields = { ...outputFile(id, "unfinished"), upload: {} }
  const outputs = [fields.results, fields.errors].map((output) => ({
    id: output,
    kind: file.kind,
    fields: unfinished,
    expiresMs,
  }))
  const resource = { id, kind, fields, expiresMs }
  return writeBatch(await jobs.submit({ lane: "batch", resource, outputs, input: files.stream(file) }))
}

/** Google's SDKs have batches of their own at the same path. */
const when = (wire: WireRequest): boolean => !wire.header?.("x-goog-api-client")

export const openaiBatchRoutes = [
  jobRoute("POST", "/v1/batches", create),
  jobRoute("GET", "/v1/batches", async (call) => ({
    object: "list",
    ...(await listBatches(call, openaiBatches, writeBatch)),
  })),
  jobRoute("GET", "/v1/batches/:name", async (call) => writeBatch(await requireBatch(call, openaiBatches))),
  jobRoute("POST", "/v1/batches/:name/cancel", async (call) =>
    writeBatch(await cancelBatch(call, openaiBatches)),
  ),
].map((route) => ({ ...route, when }))
