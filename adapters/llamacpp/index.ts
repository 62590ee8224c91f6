import { BaseAdapter } from "../base.js"
import { formatterFactory } from "../stream/event-stream.js"
import { SSE } from "../stream/framing.js"
import { parseRequest } from "./inbound/parse-request.js"
import { routes } from "./inbound/routes.js"
import { errorResponse } from "./inbound/write-error.js"
import { writeReply } from "./inbound/write-reply.js"
import { LlamaCppEventWriter } from "./inbound/write-stream.js"
import { LLAMACPP } from "./protocol.js"

/** llama-server's own routes, which editors use for completion and fill-in-the-middle. */
export class LlamaCppAdapter extends BaseAdapter {
  readonly name = LLAMACPP
  readonly routes = routes

  parseRequest = parseRequest
  formatResponse = writeReply
  createStreamFormatter = formatterFactory(SSE, LlamaCppEventWriter)
  createErrorResponse = errorResponse
}
