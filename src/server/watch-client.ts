import { hangUp, type WatchClient, watchSignal } from "../http/incoming-request.js"
import type { SocketBindings } from "./client-sockets.js"

/** Watches the socket, because Node builds an `AbortController` for each request whose `signal` is read. */
export const watchNodeClient: WatchClient = (incoming) => {
  const { outgoing } = incoming.env as SocketBindings
  // A turn on a WebSocket has no response of its own.
  if (!outgoing) return watchSignal(incoming)
  outgoing.on("close", () => outgoing.writableFinished || hangUp(incoming))
  return undefined
}
