import { once } from "node:events"
import { createServer, IncomingMessage, type Server, ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { getRequestListener } from "@hono/node-server"
import { messageOf } from "../../adapters/internal/errors.js"
import { SetupError } from "../config/errors.js"
import type { ServerConfig } from "../config/schema.js"
import { urlAt } from "../http/origin-policy.js"
import { ClientSockets, type SocketBindings } from "./client-sockets.js"
import { listenAsDraining } from "./draining.js"

/** Longer than clients keep an idle connection, so that we never close one just as they reuse it. */
const KEEP_ALIVE_MS = 120_000
/** Room for a thousand clients that connect at once. */
const BACKLOG = 4096
/** Unix reserves the ports below 1024, and Windows whichever ranges Hyper-V and WSL have taken. */
const PORT_TAKEN: Record<string, string> = { EADDRINUSE: "it is in use", EACCES: "the system reserves it" }

export interface Handler {
  fetch(request: Request, env: SocketBindings): Response | Promise<Response>
  /** How long a client may stall. */
  clientMs(): number
}

/** A quiet socket is fine while we are the ones who keep it waiting. */
function cutIfStalled(this: ServerResponse): void {
  if (this.writableLength > 0 || !this.req.complete) this.destroy()
}

/**
 * Once a server takes upgrades, Node hands it every request that has an `Upgrade` header, with the body unread. Java's
 * HTTP client offers `h2c` with each POST, so only a request for a WebSocket may count as an upgrade.
 */
class ClientRequest extends IncomingMessage {
  get upgrade(): boolean {
    return this.method === "GET" && this.headers.upgrade?.toLowerCase() === "websocket"
  }

  set upgrade(_: unknown) {}
}

/** The HTTP server. */
export class HttpServer {
  readonly #server: Server
  readonly #sockets: ClientSockets

  constructor(handler: Handler) {
    const serve = getRequestListener((request, env) => handler.fetch(request, env as SocketBindings))
    const options = { keepAliveTimeout: KEEP_ALIVE_MS, IncomingMessage: ClientRequest }
    this.#server = createServer(options, (incoming, outgoing) => {
      outgoing.setTimeout(handler.clientMs(), cutIfStalled)
      void serve(incoming, outgoing)
    })
    this.#sockets = new ClientSockets((request) => handler.fetch(request, {}))
    const serveHandshake = getRequestListener((request, env) =>
      handler.fetch(request, { ...(env as SocketBindings), sockets: this.#sockets }),
    )
    // A handshake goes through the app like any request, so it passes the same guards and is refused in the same words.
    this.#server.on("upgrade", (incoming: IncomingMessage) => {
      const { socket } = incoming
      const outgoing = new ServerResponse(incoming)
      outgoing.shouldKeepAlive = false
      outgoing.assignSocket(socket)
      outgoing.on("finish", () => socket.destroySoon())
      socket.on("error", () => socket.destroy())
      void serveHandshake(incoming, outgoing)
    })
  }

  async listen({ host, port }: ServerConfig): Promise<string> {
    const server = this.#server
    await once(server.listen(port, host, BACKLOG), "listening").catch((error: NodeJS.ErrnoException) => {
      const taken = PORT_TAKEN[String(error.code)]
      const reason = taken ? `${taken}; choose another with --port` : messageOf(error)
      throw new SetupError(`Cannot listen on ${host} port ${port}: ${reason}`)
    })
    return urlAt(host, (server.address() as AddressInfo).port)
  }

  /** Takes no new connection, and resolves when the last has ended. */
  async close(): Promise<void> {
    this.#sockets.drain()
    const sweep = setInterval(() => this.#server.closeIdleConnections(), 50)
    const address = this.#server.address() as AddressInfo
    const closed = once(this.#server.close(), "close")
    const standIn = listenAsDraining(address)
    await closed
    standIn.close()
    clearInterval(sweep)
  }

  cut(): void {
    this.#server.closeAllConnections()
    this.#sockets.cut()
  }
}
