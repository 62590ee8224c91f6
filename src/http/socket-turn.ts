import { createParser } from "eventsource-parser"
import type { SocketConversation } from "../../adapters/routes.js"
import type { JsonObject } from "../../adapters/util/json.js"
import type { ResponseWriter } from "./response-writer.js"

/** The sending side of a client's WebSocket. */
export interface MessageSink extends Pick<ResponseWriter, "isBlocked" | "drained" | "destroy"> {
  send(messages: string[]): void
}

/** One message on a WebSocket, which the app serves as a POST. Its body is parsed already. */
export interface SocketTurn {
  conversation: SocketConversation
  body: JsonObject
  /** For a streamed reply. */
  writer: ResponseWriter
}

/** The turn that a request stands for, if it is one. */
export const socketTurns = new WeakMap<Request, SocketTurn>()

/** Takes the text of an SSE reply, and sends its events as messages. */
export function messageWriter(
  sink: MessageSink,
  conversation: SocketConversation,
  onEnd: () => void,
): ResponseWriter {
  const messages: string[] = []
  const parser = createParser({
    onEvent({ event, data }) {
      const message = conversation.event(event, data)
      if (message !== undefined) messages.push(message)
    },
  })
  function write(text: string | Uint8Array): void {
    parser.feed(text as string)
    sink.send(messages.splice(0))
  }
  function end(text: string | Uint8Array): void {
    write(text)
    onEnd()
  }
  const { isBlocked, drained, destroy } = sink
  return { response: new Response(), isBlocked, drained, destroy, write, end }
}
