import type { BaseAdapter } from "../../adapters/base.js"
import type { WireRequest } from "../../adapters/wire.js"
import type { Config } from "../config/config.js"
import type { Target } from "../gateway/routing/chain.js"
import type { Router } from "../gateway/routing/router.js"
import type { RoutingContext } from "../gateway/stage.js"
import type { Store } from "../storage/store.js"
import type { Listener } from "../telemetry/record.js"
import type { IncomingRequest, Relayed } from "./incoming-request.js"
import type { OpenResponseWriter } from "./response-writer.js"
import type { Handshake } from "./socket-session.js"

// What differs between the app's three hosts: `dragoman serve`, the Worker, and someone else's app.

export interface PageRequest {
  param: string
  query: URLSearchParams
  body?: unknown
  signal: AbortSignal
}

/** A route for the server's operator. It shows or affects what all callers do, so it needs an admin. */
export interface Page {
  /** GET by default. Any other method changes the server, and is refused to every web page. */
  method?: "POST" | "DELETE"
  path: string
  reply(request: PageRequest): Promise<Response> | Response
  /** What a browser is shown instead of an error, so that it can ask for a key. */
  locked?(status: number): Promise<Response>
}

/** On the Worker: hands a whole request to a machine, without parsing it. */
export interface Tunnel {
  serves(target: Target): boolean
  /** Throws only while nothing has gone to the client. */
  relay(incoming: IncomingRequest, wire: WireRequest, context: RoutingContext): Promise<Response>
}

/** Opens a client's WebSocket, and returns the route's response. It returns `undefined` if this request cannot be upgraded. */
export type AcceptSocket = (handshake: Handshake, env: unknown) => Promise<Response | undefined>

export interface AppOptions {
  config: Config
  /** A function on the Worker, which must ask what the machines have announced. */
  router: Router | (() => Promise<Router>)
  store: Store
  /** Asks for a key even while there is none, in the configuration or in the store. */
  requireKey?: boolean
  listeners?: readonly Listener[]
  /** Whether a listener wants `trace` events. */
  traced?: boolean
  /** The app keeps each request in progress here. Aborting one with a `ProxyError` sends that to its client. */
  active?: Set<AbortController>
  /** More protocols than the built-in ones. */
  adapters?: readonly BaseAdapter[]
  pages?: readonly Page[]
  openResponseWriter?: OpenResponseWriter
  acceptSocket?: AcceptSocket
  tunnel?: Tunnel
  /** Set for the app behind a tunnel, which no socket reaches. It reads the request's details from Hono's `env`. */
  relayed?(env: unknown): Relayed
}

export function routerOf({ router }: AppOptions): Router | Promise<Router> {
  return typeof router === "function" ? router() : router
}
