import type { Usage } from "../../adapters/internal/response.js"
import type { RequestRecord } from "../telemetry/record.js"
import { costOf, usageRowOf } from "../telemetry/usage.js"
import type { RequestRow } from "./api.js"

const NAME_LIMIT = 512

/** What a backend has reported of an answer that has not reached its end. */
export interface CountsSoFar {
  /** From the start of the stream, where only the prompt's counts mean anything. */
  start?: Usage
  writtenTokens?: number
}

export type Counts = Pick<RequestRow, "inputTokens" | "outputTokens" | "cachedShare" | "estimated">

/** The engine times itself. For a provider, only a stream shows when its tokens came. */
function speedOf({ usage, outcome, firstTokenMs, request }: RequestRecord): number | undefined {
  const streamed = request?.delivery.stream && outcome && firstTokenMs && outcome.ms - firstTokenMs
  const ms = usage?.decodeMs ?? streamed
  return ms && ms >= 5 && usage && usage.outputTokens > 1 ? ((usage.outputTokens - 1) * 1000) / ms : undefined
}

/** `claude-cli/2.1 (external)` is `claude-cli`. Every browser calls itself Mozilla. */
function clientOf(userAgent = ""): string | undefined {
  const [product] = /^[^/\s]{1,40}/.exec(userAgent) ?? []
  return product === "Mozilla" ? "browser" : product
}

/** The model that was asked for, also if another one answered. A name past the limit was refused, and is not kept. */
function modelOf({ request, model }: RequestRecord): string | undefined {
  const name = request?.model ?? model
  return name && name.length <= NAME_LIMIT ? name : undefined
}

function countsOf({ inputTokens, outputTokens, cacheReadTokens }: Partial<Usage>): Counts {
  const cachedShare =
    cacheReadTokens === undefined || !inputTokens ? undefined : cacheReadTokens / inputTokens
  return { inputTokens, outputTokens, cachedShare }
}

/** For an answer that was cut off, the estimate that the key's usage is charged with. */
function estimatedCounts(record: RequestRecord): Counts | undefined {
  const charged = record.outcome && usageRowOf(record)
  return (
    charged && { inputTokens: charged.input_tokens, outputTokens: charged.output_tokens, estimated: true }
  )
}

export function rowOf(record: RequestRecord, time: number): RequestRow {
  const { head, usage, outcome } = record
  return {
    id: head.id,
    time,
    protocol: head.protocol,
    client: clientOf(head.userAgent),
    path: head.path,
    key: record.caller.name,
    model: modelOf(record),
    backend: record.backend,
    status: outcome?.status,
    ms: outcome?.ms,
    firstTokenMs: record.firstTokenMs,
    tokensPerSecond: speedOf(record),
    ...(usage ? countsOf(usage) : estimatedCounts(record)),
    costUsd: outcome && costOf(record),
    losses: head.losses.list().length,
    attempts: record.failedAttempts.length,
  }
}

/** Replaces missing and estimated counts with those that the backend had reported. */
export function withCountsSoFar(row: RequestRow, { start, writtenTokens }: CountsSoFar): RequestRow {
  if (!start?.inputTokens || (row.inputTokens !== undefined && !row.estimated)) return row
  const outputTokens = writtenTokens ?? row.outputTokens
  return {
    ...row,
    ...countsOf({ ...start, outputTokens }),
    estimated: row.estimated && writtenTokens === undefined,
  }
}
