import type { Hono } from "hono"
import type { StreamFormatter } from "../../../adapters/base.js"
import { ProxyError, serializeError, toProxyError } from "../../../adapters/internal/errors.js"
import type { Relayed } from "../../http/incoming-request.js"
import type { RequestRecord } from "../../telemetry/record.js"
import { usageRowOf } from "../../telemetry/usage.js"
import { concat, split } from "../../util/bytes.js"
import { Notifier } from "../../util/notifier.js"
import { PIECE, type RelayedRequest, SEVERED, type ToWorker, WINDOW } from "../frames.js"

/** The error frame that the Worker ends a stream with if the tunnel drops. The Worker cannot write one, as it relays only bytes. */
function severedFrame(formatter: StreamFormatter): string {
  formatter.formatStreamChunk({ type: "start" })
  formatter.formatStreamChunk({ type: "part-start", choice: 0, index: 0, part: { type: "text", text: "" } })
  formatter.formatStreamChunk({ type: "part-delta", choice: 0, index: 0, delta: "…" })
  return formatter.formatStreamError(new ProxyError("upstream", SEVERED))
}

/** One request from the Worker, and its reply. */
export class Exchange {
  readonly #abort = new AbortController()
  readonly #body: Uint8Array[] = []
  #credit = WINDOW
  readonly #creditOrCancel = new Notifier()
  #record?: Readonly<RequestRecord>
  #formatter?: () => StreamFormatter

  constructor(
    private readonly stream: number,
    private readonly send: (frame: ToWorker, urgent: boolean) => void,
  ) {}

  add(bytes: Uint8Array): void {
    this.#body.push(bytes)
  }

  credit(count: number): void {
    this.#credit += count
    this.#creditOrCancel.notify()
  }

  cancel(): void {
    this.#abort.abort()
    this.#creditOrCancel.notify()
  }

  async run(request: RelayedRequest, app: Hono): Promise<void> {
    const { stream } = this
    let error: ProxyError | undefined
    try {
      const response = await app.fetch(this.#request(request), this.#relayed(request))
      // The Worker words an error itself, if it has no fallback for it.
      if (!response.ok) throw this.#record?.outcome?.error ?? new Error(`HTTP ${response.status}`)
      const [headers, severed] = [
        Object.fromEntries(response.headers),
        this.#formatter && severedFrame(this.#formatter()),
      ]
      this.send({ type: "head", stream, status: response.status, headers, severed }, true)
      await this.#pass(response)
    } catch (thrown) {
      error = toProxyError(thrown)
      this.cancel()
    }
    this.send(
      {
        type: "end",
        stream,
        spent: this.#record && usageRowOf(this.#record),
        error: error && serializeError(error),
      },
      true,
    )
  }

  #request({ method, path, headers }: RelayedRequest): Request {
    const body = method === "POST" ? concat(this.#body.splice(0)) : undefined
    return new Request(new URL(path, "http://tunnel.invalid"), {
      method,
      headers: { ...headers, ...(body && { "content-length": String(body.length) }) },
      body,
      signal: this.#abort.signal,
    })
  }

  #relayed({ requestId, caller, model }: RelayedRequest): Relayed {
    const { stream } = this
    return {
      id: requestId,
      // Built here, field by field: the Worker can name no local caller, and nothing outside `[models]`.
      caller: {
        id: `edge:${caller.id}`,
        name: `edge:${caller.name}`,
        models: caller.models,
        routedTo: String(model),
      },
      listen: (event, record) => {
        this.#record = record
        // The app cuts off a client that has stalled, and a wait for credit must not outlast that.
        if (event.type === "end" && event.status === 499) this.cancel()
      },
      onStream: (formatter) => (this.#formatter = formatter),
      keep: (id, record) => {
        for (const bytes of split(Buffer.from(JSON.stringify(record)), PIECE))
          this.send({ type: "record", stream, bytes }, false)
        this.send({ type: "keep", stream, id }, false)
      },
    }
  }

  /** Without credit it stops reading, which the app sees as a slow client. */
  async #pass({ body }: Response): Promise<void> {
    const { signal } = this.#abort
    let flowing = false
    for await (const chunk of body ?? []) {
      for (const bytes of split(chunk, PIECE)) {
        while (this.#credit <= 0 && !signal.aborted) await this.#creditOrCancel.wait()
        signal.throwIfAborted()
        this.#credit -= bytes.length
        this.send({ type: "body", stream: this.stream, bytes }, !flowing || this.#credit <= 0)
      }
      flowing = this.#record?.firstTokenMs !== undefined
    }
  }
}
