import { ProxyError } from "../../internal/errors.js"
import type { InternalRequest } from "../../internal/request.js"
import { newResourceId, type Resources } from "../../resources.js"
import type { JsonObject } from "../../util/json.js"
import { parseWireJson, stringifyJson } from "../../util/json-numbers.js"
import { pause } from "../../util/pause.js"
import type { Jobs, JobTarget } from "../jobs.js"
import {
  appendEvents,
  type Background,
  type BackgroundFields,
  type BackgroundFormat,
  EMPTY_LOG,
  paceMs,
} from "./background.js"

/** With `store: false`, a reply is kept only long enough to be collected. */
const UNSTORED_LIFETIME_MS = 10 * 60_000
/** Added to the lifetime of a reply until it has ended. */
const RUN_MS = 24 * 3_600_000
/** Longer than a lease, after which another server ends a reply whose server has died. */
const CANCEL_WAIT_MS = 15_000
const KEEP_ALIVE_MS = 10_000

/** The reply as it now stands. */
export async function readReply(
  resources: Resources,
  format: BackgroundFormat,
  background: Background,
): Promise<JsonObject> {
  const [from, to] = background.fields.log.reply
  const line = await resources.read({ ...background, bytes: to }, from)
  return format.replyIn(parseWireJson(new TextDecoder().decode(line)) as JsonObject) as JsonObject
}

/** One key's background replies in one protocol. */
export class Backgrounds {
  readonly #resources: Resources
  readonly #jobs: Jobs

  constructor(
    private readonly format: BackgroundFormat,
    { resources, jobs }: { resources: Resources; jobs: Jobs },
  ) {
    this.#resources = resources
    this.#jobs = jobs
  }

  /** `body` is the client's own, with no history filled in. */
  start(target: JobTarget, body: JsonObject, request: InternalRequest): Promise<Background> {
    const { format } = this
    const id = newResourceId()
    const { log, text } = appendEvents(format, EMPTY_LOG, format.open(request, format.nameOf(id)))
    const fields: BackgroundFields = {
      ...target,
      log,
      lifetimeMs: body.store === false ? UNSTORED_LIFETIME_MS : this.#resources.lifetimeMs,
    }
    const encoder = new TextEncoder()
    return this.#jobs.submit({
      lane: "background",
      resource: { id, kind: format.kind, fields, expiresMs: Date.now() + RUN_MS + fields.lifetimeMs },
      content: encoder.encode(text),
      input: [encoder.encode(stringifyJson({ ...body, background: undefined, stream: true }))],
    })
  }

  find(id: string): Promise<Background | undefined> {
    return this.#resources.get(this.format.kind, id)
  }

  reply(background: Background): Promise<JsonObject> {
    return readReply(this.#resources, this.format, background)
  }

  /** The events after this number as SSE: those that are stored, and then the rest as they come. */
  follow(background: Background, after = -1): Response {
    const texts = this.#texts(background, after)
    const encoder = new TextEncoder()
    let hasLeft = false
    const body = new ReadableStream<Uint8Array>({
      async pull(controller) {
        for (const since = Date.now(); !hasLeft; ) {
          const { value, done } = await texts.next()
          if (hasLeft) return
          if (done) return controller.close()
          if (value || Date.now() - since > KEEP_ALIVE_MS)
            return controller.enqueue(encoder.encode(value || ": keep-alive\n\n"))
        }
      },
      cancel() {
        hasLeft = true
      },
    })
    const headers = {
      "content-type": "text/event-stream",
      "cache-control": "no-cache, no-transform",
      "x-accel-buffering": "no",
    }
    return new Response(body, { headers })
  }

  /** Resolves once the model has stopped. */
  async cancel(background: Background): Promise<Background> {
    if (background.fields.hasEnded) return background
    await this.#jobs.cancel(background.id)
    for (const since = Date.now(); Date.now() - since < CANCEL_WAIT_MS; await pause(paceMs(since))) {
      const current = await this.#reread(background)
      if (current.fields.hasEnded) return current
    }
    throw new ProxyError("timeout", "The reply has been told to stop, but has not stopped yet.")
  }

  async delete(background: Background): Promise<void> {
    await this.cancel(background)
    await this.#resources.delete(background.id)
  }

  async #reread({ id }: Background): Promise<Background> {
    const current = await this.find(id)
    if (current) return current
    throw new ProxyError("not-found", "The reply was deleted during this request.")
  }

  /** Yields after each poll, even with nothing new, so that its reader can send a keep-alive or stop. */
  async *#texts(first: Background, after: number): AsyncGenerator<string> {
    const { format } = this
    const since = Date.now()
    let offset = 0
    let count = 0
    for (let current = first; ; current = await this.#reread(first)) {
      const added = new TextDecoder().decode(await this.#resources.read(current, offset))
      const lines = added.split("\n").slice(0, -1)
      const wanted = lines.slice(Math.max(0, after + 1 - count))
      yield wanted.map(format.frame).join("")
      if (current.fields.hasEnded) return yield format.end
      offset = current.bytes
      count += lines.length
      await pause(paceMs(since))
    }
  }
}
