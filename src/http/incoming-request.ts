import type { BaseAdapter } from "../../adapters/base.js"
import type { ProxyError } from "../../adapters/internal/errors.js"
import type { Route } from "../../adapters/routes.js"
import type { WireRequest } from "../../adapters/wire.js"
import type { Emit } from "../telemetry/events.js"
import type { RequestRecord } from "../telemetry/record.js"
import type { SocketTurn } from "./socket-turn.js"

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
  readonly turn: SocketTurn | undefined
  /** The CORS headers for the reply, once the origin has been checked. */
  cors?: Record<string, string>
  /** The body of a forwarded request that uploads files. */
  form?: FormData
}

/** A request whose caller is known and whose body has been read, with the route that it matched. */
export interface MatchedRequest {
  incoming: IncomingRequest
  route: Route
  wire: WireRequest
  /** The path's parameter, or "" if it has none. */
  param: string
}

/** Ends a request whose client has left, or is being cut off for this reason, and stops its work. */
export function hangUp({ emit, abort }: IncomingRequest, reason?: ProxyError): void {
  emit({ type: "end", status: 499, error: reason })
  abort.abort()
}

/** Calls `hangUp` when the client leaves. It may return a function to be called at the request's end. */
export type WatchClient = (incoming: IncomingRequest) => (() => void) | undefined

/** The listener is removed at the end, because on Node 20 a signal lives until a full collection, with all that it holds. */
export const watchSignal: WatchClient = (incoming) => {
  const { signal } = incoming.raw
  if (signal.aborted) return void hangUp(incoming)
  const onAbort = (): void => hangUp(incoming)
  signal.addEventListener("abort", onAbort)
  return () => signal.removeEventListener("abort", onAbort)
}
