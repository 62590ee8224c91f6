import type { BaseAdapter } from "../../adapters/base.js"
import { type ProxyError, toProxyError } from "../../adapters/internal/errors.js"
import type { JsonObject } from "../../adapters/internal/json.js"
import { type Loss, Losses } from "../../adapters/internal/losses.js"
import { reportReplyLosses } from "../../adapters/internal/reply-losses.js"
import type { StreamChunk, Usage } from "../../adapters/internal/response.js"
import type { Archive } from "../../adapters/routes.js"
import type { CallContext } from "../backend.js"
import type { ServerConfig } from "../config/schema.js"
import type { Store } from "./store.js"

/** What the log learns of one request. It holds no bodies. */
export interface CallRecord {
  method: string
  path: string
  /** 499 if the client hung up. For a stream that failed after its headers, the error's own status. */
  status: number
  backend?: string
  ms: number
  firstTokenMs?: number
  usage?: Usage
  losses: Loss[]
  error?: string
}

const HEADER_LIMIT = 4096
const PATH_LIMIT = 120

/** A header holds ASCII only, and loss paths hold the client's own field names. */
function asciiJson(value: unknown): string {
  return JSON.stringify(value).replace(
    /[^ -~]/g,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  )
}

/** The losses that fit in a header, those of meaning first. */
function lossesHeader(losses: Loss[]): string {
  const entries: string[] = []
  let size = 0
  for (const loss of losses.toSorted(
    (a, b) => Number(a.action === "ignored") - Number(b.action === "ignored"),
  )) {
    const entry = asciiJson({ ...loss, path: loss.path.slice(0, PATH_LIMIT) })
    size += entry.length + 1
    if (size > HEADER_LIMIT) break
    entries.push(entry)
  }
  return `[${entries.join(",")}]`
}

/** One request, from its arrival to its line in the log. */
export class Call implements CallContext {
  readonly losses = new Losses()
  readonly strict: boolean
  readonly sealsInIds: boolean
  caller = ""
  backend?: string
  readonly #abort = new AbortController()
  readonly #began = performance.now()
  #firstTokenMs?: number
  #usage?: Usage
  #logged = false
  #keeping?: Promise<void>

  constructor(
    readonly adapter: BaseAdapter,
    private readonly request: { method: string; path: string; signal: AbortSignal },
    server: ServerConfig,
    private readonly store: Store,
    private readonly log: (record: CallRecord) => void,
  ) {
    this.strict = server.strict
    this.sealsInIds = server.seals_in_ids
    if (request.signal.aborted) this.hangUp()
    request.signal.addEventListener("abort", () => this.hangUp(), { once: true })
  }

  get signal(): AbortSignal {
    return this.#abort.signal
  }

  hangUp(): void {
    this.finish(499)
    this.#abort.abort()
  }

  /** Notes what a chunk on its way to the client tells of timing, usage and losses. */
  observe(chunk: StreamChunk): void {
    if (chunk.type === "part-delta") {
      this.#firstTokenMs ??= performance.now() - this.#began
      return
    }
    if (chunk.type === "end") this.#usage = chunk.usage
    reportReplyLosses(chunk, this.adapter.name, this.losses)
  }

  headers(contentType: string): Record<string, string> {
    const headers: Record<string, string> = { "content-type": contentType }
    if (this.backend) headers["x-dragoman-backend"] = encodeURI(this.backend.toWellFormed())
    const losses = this.losses.list()
    if (losses.length > 0) headers["x-dragoman-losses"] = lossesHeader(losses)
    return headers
  }

  keep(id: string, record: JsonObject): void {
    this.#keeping = this.store
      .put(this.#keyOf(id), record)
      .catch(() => this.losses.add("store", "dropped", "unsupported-setting"))
  }

  /** Resolves once what was to be kept is stored: a client may refer to it the moment that the reply ends. */
  kept(): Promise<void> | undefined {
    return this.#keeping
  }

  get archive(): Archive {
    return {
      get: (id) => this.store.get(this.#keyOf(id)),
      delete: (id) => this.store.delete(this.#keyOf(id)),
    }
  }

  #keyOf(id: string): string {
    return JSON.stringify([this.caller, id])
  }

  json(body: JsonObject | JsonObject[]): Response {
    const response = new Response(JSON.stringify(body), { headers: this.headers("application/json") })
    this.finish(200)
    return response
  }

  fail(thrown: unknown): Response {
    const error = toProxyError(thrown)
    const { status, body } = this.adapter.createErrorResponse(error)
    const headers = this.headers("application/json")
    // Codex gives up on a 429 that does not say when to come back.
    const retryAfter = error.details.retryAfter ?? (status === 429 ? "5" : undefined)
    if (retryAfter) headers["retry-after"] = retryAfter
    this.finish(status, error)
    return new Response(JSON.stringify(body), { status, headers })
  }

  finish(status: number, error?: ProxyError): void {
    if (this.#logged) return
    this.#logged = true
    this.log({
      method: this.request.method,
      path: this.request.path,
      status,
      backend: this.backend,
      ms: performance.now() - this.#began,
      firstTokenMs: this.#firstTokenMs,
      usage: this.#usage,
      losses: this.losses.list(),
      error: error?.message,
    })
  }
}
