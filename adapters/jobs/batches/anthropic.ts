import type { DeletedMessageBatch, MessageBatch } from "@anthropic-ai/sdk/resources/messages/batches"
import * as z from "zod"
import { writeError } from "../../anthropic/inbound/write-error.js"
import { Files } from "../../files/files.js"
import { download } from "../../files/route-parts.js"
import { invalid, ProxyError } from "../../internal/errors.js"
import { newResourceId } from "../../resources.js"
import type { StoredRequest } from "../../routes.js"
import type { JsonObject } from "../../util/json.js"
import { stringifyJson } from "../../util/json-numbers.js"
import { anyList, anyObject, check } from "../../util/validate.js"
import { type JobCall, jobRoute, targetOf } from "../jobs.js"
import {
  type Batch,
  type BatchFormat,
  type BatchLine,
  cancelBatch,
  listBatches,
  type Outcome,
  requireBatch,
  unstartedBatch,
  withJsonMember,
} from "./batch.js"

const PATH = "/v1/messages/batches"
const MOST_REQUESTS = 100_000

const createSchema = z.object({ requests: anyList.min(1).max(MOST_REQUESTS) })
const requestSchema = z.object({
  custom_id: z.string().regex(/^[\w-]{1,64}$/, "must be 1 to 64 letters, digits, hyphens or underscores"),
  params: anyObject,
})

const batchName = (id: string): string => `msgbatch_${id}`

function writeResult(custom_id: string, outcome: Outcome): string {
  const { type } = outcome
  if (!("body" in outcome)) return JSON.stringify({ custom_id, result: { type } })
  if (type === "succeeded")
    return withJsonMember({ custom_id }, "result", withJsonMember({ type }, "message", outcome.body))
  const error = { ...JSON.parse(outcome.body), request_id: outcome.requestId }
  return JSON.stringify({ custom_id, result: { type, error } })
}

export const anthropicBatches: BatchFormat = { kind: "anthropic-batch", errorBody: writeError, writeResult }

/**
 * Anthropic's SDKs put their own base URL before a path, which is right behind any proxy. We cannot see what a proxy
 * has rewritten, so only other clients get a whole URL.
 */
function resultsUrl(id: string, { baseUrl, header }: StoredRequest): string {
  return `${header?.("x-stainless-lang") ? "" : baseUrl}${PATH}/${batchName(id)}/results`
}

/** As at Anthropic, every request counts as processing until the whole batch has ended. */
function writeBatch({ id, createdMs, fields }: Batch, wire: StoredRequest): JsonObject & { id: string } {
  const { total, counts, cancelledMs, endedMs } = fields
  const time = (ms: number): string => new Date(ms).toISOString()
  const hasEnded = endedMs !== undefined
  const unfinishedStatus = cancelledMs === undefined ? "in_progress" : "canceling"
  return {
    id: batchName(id),
    type: "message_batch",
    processing_status: hasEnded ? "ended" : unfinishedStatus,
    request_counts: hasEnded
      ? { processing: 0, ...counts }
      : { processing: total, succeeded: 0, errored: 0, canceled: 0, expired: 0 },
    created_at: time(createdMs),
    expires_at: time(fields.deadlineMs),
    cancel_initiated_at: cancelledMs === undefined ? null : time(cancelledMs),
    ended_at: hasEnded ? time(endedMs) : null,
    archived_at: null,
    results_url: hasEnded ? resultsUrl(id, wire) : null,
  } satisfies MessageBatch
}

function linesOf(requests: unknown[]): string[] {
  const seenIds = new Set<string>()
  return requests.map((request, at) => {
    const { custom_id, params } = check(requestSchema, request, `requests[${at}]`)
    if (seenIds.has(custom_id))
      throw invalid(`requests[${at}].custom_id`, "is also that of an earlier request")
    seenIds.add(custom_id)
    return stringifyJson({ custom_id, body: params } satisfies BatchLine)
  })
}

async function create({ resources, jobs, wire }: JobCall): Promise<JsonObject> {
  const lines = linesOf(check(createSchema, wire.body).requests)
  const id = newResourceId()
  const fields = unstartedBatch({
    ...targetOf("/v1/messages", wire),
    total: lines.length,
    results: id,
    errors: id,
    own: null,
  })
  const resource = {
    id,
    kind: anthropicBatches.kind,
    fields,
    expiresMs: fields.deadlineMs + resources.lifetimeMs,
  }
  const input = [new TextEncoder().encode(lines.join("\n"))]
  return writeBatch(await jobs.submit({ lane: "batch", resource, input }), wire)
}

async function requireEnded(call: JobCall, advice: string): Promise<Batch> {
  const batch = await requireBatch(call, anthropicBatches)
  if (batch.fields.endedMs !== undefined) return batch
  throw new ProxyError("invalid-request", `This batch has not ended. ${advice}`)
}

async function remove(call: JobCall): Promise<JsonObject> {
  const { id } = await requireEnded(call, "Cancel it before you delete it.")
  await call.resources.delete(id)
  const name = batchName(id)
  return { id: name, message_batch_id: name, type: "message_batch_deleted" } satisfies DeletedMessageBatch
}

async function results(call: JobCall): Promise<Response> {
  const batch = await requireEnded(call, "Its results come when it has.")
  const filename = `${batchName(batch.id)}_results.jsonl`
  const fields = { filename, mediaType: "application/jsonl", purpose: "batch_output" }
  return download(new Files(call.resources), { ...batch, fields })
}

export const anthropicBatchRoutes = [
  jobRoute("POST", PATH, create),
  jobRoute("GET", PATH, (call) =>
    listBatches(call, anthropicBatches, (batch) => writeBatch(batch, call.wire)),
  ),
  jobRoute("GET", `${PATH}/:name`, async (call) =>
    writeBatch(await requireBatch(call, anthropicBatches), call.wire),
  ),
  jobRoute("DELETE", `${PATH}/:name`, remove),
  jobRoute("POST", `${PATH}/:name/cancel`, async (call) =>
    writeBatch(await cancelBatch(call, anthropicBatches), call.wire),
  ),
  jobRoute("GET", `${PATH}/:name/results`, results),
]
