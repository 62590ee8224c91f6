import type { IncomingMessage } from "node:http"
import type { Writable } from "node:stream"
import type { HttpBindings } from "@hono/node-server"
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response"
import type { WebSocket } from "ws"
import { MIB } from "../config/schema.js"
import type { AcceptSocket } from "../http/options.js"
import { type ClientSocket, type Handshake, SocketSession } from "../http/socket-session.js"

/** The listener adds its sockets to Hono's `env` if a request asks for a WebSocket. */
export type SocketBindings = Partial<HttpBindings> & { sockets?: ClientSockets }

/** Clients' open WebSockets on Node. */
export class ClientSockets {
  readonly #open = new Map<WebSocket, SocketSession>()
  #draining = false

  constructor(private readonly fetch: ClientSocket["fetch"]) {}

  /** Resolves once the handshake has been answered. */
  async accept(incoming: IncomingMessage, handshake: Handshake): Promise<void> {
    const { WebSocketServer } = await import("ws")
    const maxPayload = handshake.config.limits.body_mb * MIB
    const server = new WebSocketServer({ noServer: true, clientTracking: false, maxPayload })
    server.handleUpgrade(incoming, incoming.socket, Buffer.alloc(0), (socket) =>
      this.#serve(socket, incoming.socket, handshake),
    )
  }

  /** Closes each socket once its turn in progress has ended. */
  drain(): void {
    this.#draining = true
    for (const session of this.#open.values()) session.drain()
  }

  cut(): void {
    for (const socket of this.#open.keys()) socket.terminate()
  }

  #serve(socket: WebSocket, stream: Writable, handshake: Handshake): void {
    const client: ClientSocket = {
      send(messages) {
        // Corked, so that they take one system call.
        stream.cork()
        for (const message of messages) socket.send(message)
        stream.uncork()
      },
      isBlocked: () => stream.writableNeedDrain,
      drained: () => new Promise((resolve) => stream.once("drain", resolve)),
      close: (code, reason) => socket.close(code, reason),
      destroy: () => socket.terminate(),
      fetch: this.fetch,
    }
    const session = new SocketSession(client, handshake)
    this.#open.set(socket, session)
    socket.on("message", (data) => session.receive(String(data)))
    // After a bad frame, `ws` itself closes the socket with a code that says why.
    socket.on("error", () => session.closed())
    socket.on("close", () => {
      this.#open.delete(socket)
      session.closed()
    })
    if (this.#draining) session.drain()
  }
}

export const acceptNodeSocket: AcceptSocket = async (handshake, env) => {
  const { incoming, sockets } = env as SocketBindings
  if (!incoming || !sockets) return undefined
  await sockets.accept(incoming, handshake)
  return RESPONSE_ALREADY_SENT
}
