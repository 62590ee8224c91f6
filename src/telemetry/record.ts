import { BilledError } from "../../adapters/internal/billed-error.js"
import type { ProxyError } from "../../adapters/internal/errors.js"
import type { Losses } from "../../adapters/internal/losses.js"
import type { InternalRequest } from "../../adapters/internal/request.js"
import type { Usage } from "../../adapters/internal/response.js"
import type { Route } from "../../adapters/routes.js"
import type { BackendId } from "../backend-id.js"
import { type Caller, UNIDENTIFIED } from "../caller.js"
import type { Price } from "../price.js"
import type { Emit, FailedAttempt, RequestEvent, Round, RouteReason } from "./events.js"

/** What is known of a request when it arrives. */
export interface RequestHead {
  id: string
  method: string
  path: string
  protocol: string
  /** These two are only for the inspector, and absent without it. The URL may hold a key. */
  url?: string
  userAgent?: string
  /** Absent if no protocol's route took the request. */
  action?: Route["action"]
  /** The pattern that took it, such as `/model/:name/converse`. */
  route?: string
  /** The client's W3C Trace Context headers. */
  traceContext?: { traceparent: string; tracestate?: string }
  /** Filled in as the request is translated. */
  losses: Losses
}

/** The fold of a request's events so far. */
export interface RequestRecord {
  readonly head: RequestHead
  caller: Caller
  body: string
  request?: InternalRequest
  /** The backend that was tried last, and its model's name in the configuration. */
  backend?: string
  backendId?: BackendId
  model?: string
  price?: Price
  failedAttempts: FailedAttempt[]
  routed?: { from: string; reason: RouteReason }[]
  rounds?: Round[]
  /** Whether `rounds` covers the last backend too. A fallback may have a search of its own, and so need none. */
  inRounds?: boolean
  searches?: number
  searchError?: string
  firstTokenMs?: number
  outputCharacters: number
  usage?: Usage
  estimatedUsage?: Usage
  /** Whether it holds a reservation that this server must release. */
  reserved?: boolean
  outcome?: { status: number; ms: number; error?: ProxyError }
}

/** The log, the metrics, the usage and the inspector are each one of these. `record` includes `event`. */
export type Listener = (event: RequestEvent, record: Readonly<RequestRecord>) => void

/** A provider bills a whole reply even if we cannot deliver it. */
function billFailure(record: RequestRecord, error: ProxyError | undefined): void {
  const { request, price, rounds = [] } = record
  const usage = error instanceof BilledError ? error.usage : undefined
  // A skipped fallback reports the failure before it a second time.
  if (!request || !usage || rounds.some((round) => round.usage === usage)) return
  record.rounds = [...rounds, { request, price, usage, outputCharacters: 0 }]
}

/** If the fallbacks were skipped, the request ends with an earlier attempt's error, and is that backend's. */
function nameFailedBackend(record: RequestRecord, error: ProxyError | undefined): void {
  const failed = error && record.failedAttempts.find((attempt) => attempt.error === error)
  if (!failed) return
  record.backend = failed.backend
  record.backendId = failed.backendId
}

function apply(record: RequestRecord, event: RequestEvent, startedAt: number): void {
  switch (event.type) {
    case "identified":
      record.caller = event.caller
      break
    case "body":
      record.body = event.text
      break
    case "parsed":
      record.request = event.request
      break
    case "attempt":
      record.backend = event.backend
      record.backendId = event.backendId
      record.model = event.model
      record.price = event.price
      break
    case "attempt-failed":
      record.failedAttempts.push(event.attempt)
      billFailure(record, event.attempt.error)
      if (event.attempt.next.action === "fallback") record.inRounds = false
      break
    case "round":
      record.rounds = [...(record.rounds ?? []), event.round]
      record.inRounds = true
      break
    case "routed":
      record.routed = [...(record.routed ?? []), { from: event.from, reason: event.reason }]
      break
    case "searched":
      record.searches = (record.searches ?? 0) + 1
      record.searchError = event.failure ?? record.searchError
      break
    case "chunks":
      for (const chunk of event.chunks) {
        if (chunk.type === "end") record.usage = chunk.usage
        if (chunk.type !== "part-delta") continue
        record.firstTokenMs ??= performance.now() - startedAt
        record.outputCharacters += chunk.delta.length
      }
      break
    case "usage":
      record[event.estimated ? "estimatedUsage" : "usage"] = event.usage
      break
    case "reserved":
    case "handed-over":
      record.reserved = event.type === "reserved"
      break
    case "end":
      billFailure(record, event.error)
      nameFailedBackend(record, event.error)
      record.outcome = { status: event.status, ms: performance.now() - startedAt, error: event.error }
  }
}

/** Opens one request's stream of events, and emits its `start`. */
export function startRecord(
  head: RequestHead,
  listeners: readonly Listener[],
  onEnd?: () => void,
): { record: Readonly<RequestRecord>; emit: Emit } {
  const startedAt = performance.now()
  const record: RequestRecord = {
    head,
    caller: UNIDENTIFIED,
    body: "",
    failedAttempts: [],
    outputCharacters: 0,
  }
  function emit(event: RequestEvent): void {
    // A hang-up ends the request, and the work that it aborts then fails. The first ending is the true one.
    if (event.type === "end" && record.outcome) return
    apply(record, event, startedAt)
    for (const listener of listeners) listener(event, record)
    if (event.type === "end") onEnd?.()
  }
  emit({ type: "start" })
  return { record, emit }
}
