import { ProxyError } from "../../adapters/internal/errors.js"
import type { Route } from "../../adapters/routes.js"
import { MIB } from "../config/schema.js"
import type { IncomingRequest } from "./incoming-request.js"
import type { HostOptions } from "./options.js"

/** Answers a WebSocket handshake that has passed the guards. */
export async function openSocket(
  { raw: request, env, adapter, emit }: IncomingRequest,
  route: Extract<Route, { action: "socket" }>,
  { config, acceptSocket }: HostOptions,
): Promise<Response> {
  const asked = request.headers.get("upgrade")?.toLowerCase() === "websocket"
  const conversation = route.converse(config.limits.body_mb * MIB)
  const accepted = asked && (await acceptSocket?.({ request, adapter, conversation, config }, env))
  if (!accepted) {
    const message = `This route takes a POST${acceptSocket ? " or a WebSocket" : ""}.`
    // After a 426, Codex falls back to HTTP at once. After any other status it retries many times first.
    throw new ProxyError("invalid-request", message, { status: 426 })
  }
  emit({ type: "end", status: 101 })
  return accepted
}
