import { once } from "node:events"
import { createServer, type Server, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { getRequestListener, type HttpBindings } from "@hono/node-server"
import { messageOf } from "../../adapters/internal/errors.js"
import { SetupError } from "../config/errors.js"
import type { ServerConfig } from "../config/schema.js"
import { urlAt } from "../http/origin-policy.js"

/** Longer than clients keep an idle connection, so that we never close one just as they reuse it. */
const KEEP_ALIVE_MS = 120_000
/** Room for a thousand clients that connect at once. */
const BACKLOG = 4096

export interface Handler {
  fetch(request: Request, env: HttpBindings): Response | Promise<Response>
  /** How long a client may stall. */
  clientMs(): number
}

/** A quiet socket is fine while we are the ones who keep it waiting. */
function cutIfStalled(this: ServerResponse): void {
  if (this.writableLength > 0 || !this.req.complete) this.destroy()
}

/** The HTTP server. */
export class Listener {
  readonly #server: Server

  constructor(handler: Handler) {
    const serve = getRequestListener((request, env) => handler.fetch(request, env as HttpBindings))
    this.#server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (incoming, outgoing) => {
      outgoing.setTimeout(handler.clientMs(), cutIfStalled)
      void serve(incoming, outgoing)
    })
  }

  async listen({ host, port }: ServerConfig): Promise<string> {
    const server = this.#server
    await once(server.listen(port, host, BACKLOG), "listening").catch((error: NodeJS.ErrnoException) => {
      const reason =
        error.code === "EADDRINUSE" ? "it is in use; choose another with --port" : messageOf(error)
      throw new SetupError(`Cannot listen on ${host} port ${port}: ${reason}`)
    })
    return urlAt(host, (server.address() as AddressInfo).port)
  }

  /** Takes no new connection, and resolves when the last has ended. */
  async close(): Promise<void> {
    const sweep = setInterval(() => this.#server.closeIdleConnections(), 50)
    await once(this.#server.close(), "close")
    clearInterval(sweep)
  }

  cut(): void {
    this.#server.closeAllConnections()
  }
}
