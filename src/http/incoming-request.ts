import type { BaseAdapter, StreamFormatter } from "../../adapters/base.js"
import type { ProxyError } from "../../adapters/internal/errors.js"
import type { JsonObject } from "../../adapters/util/json.js"
import type { Caller } from "../caller.js"
import type { Emit } from "../telemetry/events.js"
import type { Listener, RequestRecord } from "../telemetry/record.js"

/** On the machine: one request that the Worker has guarded and routed. */
export interface Relayed {
  id: string
  caller: Caller
  listen: Listener
  /** Sends a response to the Worker, which stores it. */
  keep(id: string, record: JsonObject): void
  /** Called if the reply is a stream, with a way to make another formatter like the stream's own. */
  onStream(createFormatter: () => StreamFormatter): void
}

/** One HTTP request, from its arrival to the end of its reply. The gateway never sees this. */
export interface IncomingRequest {
  readonly raw: Request
  /** Hono's `env`: the socket on Node, the bindings on the Worker. */
  readonly env: unknown
  /** The client's protocol. */
  readonly adapter: BaseAdapter
  readonly record: Readonly<RequestRecord>
  readonly emit: Emit
  readonly abort: AbortController
  readonly relayed?: Relayed
  /** The CORS headers for the reply, once the origin has been checked. */
  cors?: Record<string, string>
  /** The body of a forwarded request that uploads files. */
  form?: FormData
}

/** Ends a request whose client has left, or is being cut off for this reason, and stops its work. */
export function hangUp({ emit, abort }: IncomingRequest, reason?: ProxyError): void {
  emit({ type: "end", status: 499, error: reason })
  abort.abort()
}
