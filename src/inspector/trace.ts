import type { StreamChunk, Usage } from "../../adapters/internal/response.js"
import { streamedTextOf } from "../../adapters/stream/fold.js"
import type { CacheUse, FailedAttempt, TraceEvent } from "../telemetry/events.js"
import type { RequestRecord } from "../telemetry/record.js"
import type { ReplyPart, RequestDetail, RequestRow } from "./api.js"

const TEXT_LIMIT = 2_000_000
const REPLY_LIMIT = 200_000
const CUT = "\n… (the rest is not kept)"

/** A slice alone would keep the whole text alive. */
function bounded(text: string): string {
  return text.length > TEXT_LIMIT ? structuredClone(text.slice(0, TEXT_LIMIT) + CUT) : text
}

function nextStep({ next }: FailedAttempt): string {
  if (next.action === "fallback")
    return `fell back to ${next.to}${next.leavesMachine ? ", off this machine" : ""}`
  return next.waitMs > 0 ? `tried again after ${next.waitMs} ms` : "tried the next member"
}

/** The engine times itself. For a provider, only a stream shows when its tokens came. */
function speedOf({ usage, outcome, firstTokenMs, request }: RequestRecord): number | undefined {
  const streamed = request?.delivery.stream && outcome && firstTokenMs && outcome.ms - firstTokenMs
  const ms = usage?.decodeMs ?? streamed
  return ms && ms >= 5 && usage && usage.outputTokens > 1 ? ((usage.outputTokens - 1) * 1000) / ms : undefined
}

/** What the inspector keeps of one request. Once that has ended, it drops the request's record, which holds the whole request. */
export class Trace {
  sent?: TraceEvent["sent"]
  divergence?: CacheUse["divergence"]
  usage?: Usage
  /** Who asked which backend. Only requests that agree in this can share a cache. */
  cacheScope?: string
  clientKey?: string
  /** In characters, once it has ended. Until then the request holds its text anyway. */
  size = 0
  readonly #time = Date.now()
  readonly #parts = new Map<number, Omit<ReplyPart, "text"> & { pieces: string[] }>()
  #replySize = 0
  #source: RequestRecord | Omit<RequestDetail, "reply">

  constructor(record: RequestRecord) {
    this.#source = record
  }

  get row(): RequestRow {
    return "row" in this.#source ? this.#source.row : this.#rowOf(this.#source)
  }

  onTrace({ sent, cache }: TraceEvent): void {
    if (sent) this.sent = { ...sent, text: bounded(sent.text) }
    if (sent || cache) this.divergence = cache?.divergence
  }

  onChunk(chunk: StreamChunk): void {
    if (chunk.type !== "part-delta" && chunk.type !== "part-start") return
    if (this.#replySize > REPLY_LIMIT) return
    const place = chunk.choice * 2 ** 20 + chunk.index
    const text = chunk.type === "part-delta" ? chunk.delta : streamedTextOf(chunk.part)
    if (chunk.type === "part-start") {
      const { part } = chunk
      this.#parts.set(place, {
        type: part.type,
        name: part.type === "tool-call" ? part.name : undefined,
        pieces: [],
      })
    }
    this.#replySize += text.length || 1
    this.#parts.get(place)?.pieces.push(this.#replySize > REPLY_LIMIT ? CUT : text)
  }

  close(record: RequestRecord): void {
    this.#source = this.#detailOf(record)
    this.size = this.#source.received.length + (this.sent?.text.length ?? 0) + this.#replySize
    for (const part of this.#parts.values()) part.pieces = [part.pieces.join("")]
  }

  detail(): RequestDetail {
    const reply = [...this.#parts.values()].map(({ pieces, ...part }) => ({ ...part, text: pieces.join("") }))
    return {
      ...("row" in this.#source ? this.#source : this.#detailOf(this.#source)),
      sent: this.sent,
      reply,
    }
  }

  #detailOf(record: RequestRecord): Omit<RequestDetail, "reply"> {
    this.usage = record.usage
    this.cacheScope = `${record.caller.id} ${record.backend}`
    this.clientKey = record.caller.clientKey
    return {
      row: this.#rowOf(record),
      received: bounded(record.body),
      losses: record.head.losses.list().slice(0, 1000),
      attempts: record.failedAttempts.map((attempt) => ({
        backend: attempt.backend,
        error: attempt.error.message,
        next: nextStep(attempt),
      })),
      error: record.outcome?.error?.message,
    }
  }

  #rowOf(record: RequestRecord): RequestRow {
    const { usage, outcome } = record
    const cached = usage?.cacheReadTokens
    return {
      id: record.head.id,
      time: this.#time,
      protocol: record.head.protocol,
      path: record.head.path,
      key: record.caller.name,
      backend: record.backend,
      status: outcome?.status,
      ms: outcome?.ms,
      firstTokenMs: record.firstTokenMs,
      tokensPerSecond: speedOf(record),
      inputTokens: usage?.inputTokens,
      outputTokens: usage?.outputTokens,
      cachedShare: cached === undefined || !usage?.inputTokens ? undefined : cached / usage.inputTokens,
      losses: record.head.losses.list().length,
      attempts: record.failedAttempts.length,
    }
  }
}
