import type { HttpBindings } from "@hono/node-server"
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response"
import type { OpenResponseWriter } from "../http/response-writer.js"

/** Writes straight to the socket. A web stream in between would double what each token costs. */
export const openNodeResponseWriter: OpenResponseWriter = (headers, _, env) => {
  const { outgoing } = env as HttpBindings
  outgoing.writeHead(200, headers)
  return {
    response: RESPONSE_ALREADY_SENT,
    isBlocked: () => outgoing.writableNeedDrain,
    write: (text) => void outgoing.write(text),
    drained: () => new Promise((resolve) => outgoing.once("drain", resolve)),
    end: (text) => void outgoing.end(text),
    destroy: () => void outgoing.destroy(),
  }
}
