import { type ClientSocket, type Handshake, SocketSession } from "../../http/socket-session.js"

/** Accepts a client's WebSocket. The runtime does not tell how much it has yet to send, so nothing waits for the client. */
export function acceptWorkerSocket(handshake: Handshake, fetch: ClientSocket["fetch"]): Response {
  const { 0: theirs, 1: socket } = new WebSocketPair()
  socket.binaryType = "arraybuffer"
  socket.accept()
  const session = new SocketSession(
    {
      send(messages) {
        if (socket.readyState === WebSocket.OPEN) for (const message of messages) socket.send(message)
      },
      isBlocked: () => false,
      drained: async () => {},
      close: (code, reason) => socket.close(code, reason),
      destroy: () => socket.close(),
      fetch,
    },
    handshake,
  )
  socket.addEventListener("message", ({ data }) =>
    session.receive(typeof data === "string" ? data : new TextDecoder().decode(data)),
  )
  socket.addEventListener("error", () => session.closed())
  socket.addEventListener("close", () => {
    session.closed()
    if (socket.readyState !== WebSocket.CLOSED) socket.close()
  })
  return new Response(null, { status: 101, webSocket: theirs })
}
