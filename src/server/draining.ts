import { createServer, type Server } from "node:http"
import type { AddressInfo } from "node:net"

/**
 * Listens at a stopping server's address while its last requests finish, and answers `/ready` with a 503. Any other
 * request has its connection closed, as if nothing listened.
 */
export function listenAsDraining({ address, port }: AddressInfo): Server {
  const server = createServer((request, response) => {
    if (request.url?.split("?")[0] !== "/ready") return void response.destroy()
    response.writeHead(503, { "content-type": "application/json", connection: "close" })
    response.end(JSON.stringify({ status: "draining" }))
  })
  // The server's successor may have taken the address already.
  return server.on("error", () => {}).listen(port, address)
}
