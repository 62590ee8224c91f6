import { createParser } from "eventsource-parser"
import { ProxyError } from "../../adapters/internal/errors.js"
import {
  appendEvents,
  type Background,
  type BackgroundFields,
  type BackgroundFormat,
  paceMs,
} from "../../adapters/jobs/background/background.js"
import { isObject, type JsonObject, tryParseWire } from "../../adapters/util/json.js"
import { noRoom } from "../storage/resources.js"
import type { Commit } from "../storage/sql/jobs.js"
import { HOUR_MS } from "../storage/usage.js"
import { within } from "../util/timers.js"
import type { Answered, HeldJob } from "./held-job.js"
import { Patience } from "./patience.js"

/** How long a background reply waits for a rate limit, or for a place in a local model's queue. */
const PATIENCE_MS = 10 * 60_000

/** Runs a background reply as a streamed request, and stores its events as they come. */
export class BackgroundRun {
  #fields: BackgroundFields
  #reply: JsonObject
  #unsaved: JsonObject[] = []
  #count: number
  #hasLastEvent = false

  constructor(
    private readonly job: HeldJob,
    private readonly format: BackgroundFormat,
    private readonly background: Background,
    /** The reply as it was last stored. */
    private readonly opening: JsonObject,
  ) {
    this.#fields = background.fields
    this.#reply = opening
    this.#count = background.fields.log.count
  }

  async run(body: string): Promise<void> {
    const { job } = this
    if (this.#fields.isSent) return this.#end(serverStopped())
    await this.#commit({ isSent: true })
    const sending = this.#send(body).then((answered) => ({ answered }))
    const since = Date.now()
    let hasRoom = true
    let sent: Awaited<typeof sending> | undefined
    for (; !sent; sent = await within(paceMs(since), sending)) {
      // The last event is stored only together with the job's end.
      if (this.#unsaved.length > 0 && !this.#hasLastEvent) hasRoom = await this.#commit()
      if (!hasRoom) job.abort()
    }
    const { answered } = sent
    if (!hasRoom) return this.#end(noRoom())
    const isUntouched = !answered && this.#count === this.background.fields.log.count
    if (isUntouched && job.cancelledMs === undefined)
      return void (await this.#commit({ isSent: false }, "release"))
    await this.#end(answered?.error ?? new ProxyError("upstream", "The reply ended before its last event"))
  }

  #send(body: string): Promise<Answered | undefined> {
    const { path, headers } = this.#fields
    const request = { path, headers, body, replyId: this.format.nameOf(this.job.id) }
    const parser = createParser({ onEvent: ({ data }) => this.#adopt(tryParseWire(data)) })
    return this.job.send(request, new Patience(Date.now() + PATIENCE_MS, 0), (text) => parser.feed(text))
  }

  #adopt(data: unknown): void {
    if (!isObject(data) || this.#hasLastEvent) return
    const { format } = this
    const event = format.adopt(data, this.#count, this.opening)
    if (!event) return
    this.#unsaved.push(event)
    this.#count++
    this.#reply = format.replyIn(event) ?? this.#reply
    this.#hasLastEvent = format.isLast(event)
    if (this.#hasLastEvent && format.isInHistory?.(data, format.nameOf(this.job.id)))
      this.#fields = { ...this.#fields, lifetimeMs: Math.min(this.#fields.lifetimeMs, HOUR_MS) }
  }

  /** `error` counts only if the reply has no end of its own, and has not been cancelled. */
  async #end(error: ProxyError): Promise<void> {
    const failure = this.job.cancelledMs === undefined ? error : undefined
    if (!this.#hasLastEvent) this.#unsaved.push(this.format.breakOff(this.#reply, this.#count, failure))
    await this.#commit({ hasEnded: true }, "end")
  }

  #commit(change?: Partial<BackgroundFields>, closes?: Commit["closes"]): Promise<boolean> {
    const { log, text } = appendEvents(this.format, this.#fields.log, this.#unsaved.splice(0))
    const fields = { ...this.#fields, ...change, log }
    const expiresMs = closes === "end" ? Date.now() + fields.lifetimeMs : undefined
    this.#fields = fields
    return this.job.commit([{ id: this.job.id, fields, text, expiresMs }], closes)
  }
}

function serverStopped(): ProxyError {
  return new ProxyError(
    "internal",
    "The server stopped before this reply was finished. Send the request again.",
  )
}
