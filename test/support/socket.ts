import { on, once } from "node:events"
import { onTestFinished } from "vitest"
import { WebSocket } from "ws"

const LAST_EVENTS = ["response.completed", "response.incomplete", "response.failed", "error"]

/** A Responses WebSocket. A refused handshake rejects with its status in the message. */
export async function responsesSocket(url, headers = {}) {
  const socket = new WebSocket(`${url.replace("http", "ws")}/v1/responses`, {
    headers: { authorization: "Bearer dummy", ...headers },
  })
  const messages = on(socket, "message")
  const closed = new Promise((resolve) => socket.on("close", resolve))
  await once(socket, "open")
  onTestFinished(() => socket.terminate())
  const send = (body) => socket.send(JSON.stringify({ type: "response.create", ...body }))
  const next = async () => JSON.parse((await messages.next()).value[0])

  /** The event that ends the turn in progress. */
  async function ending() {
    for (let event = await next(); ; event = await next()) if (LAST_EVENTS.includes(event.type)) return event
  }

  function ask(body) {
    send(body)
    return ending()
  }
  return { socket, closed, send, next, ending, ask }
}
