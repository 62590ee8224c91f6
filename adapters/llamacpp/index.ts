import { BaseAdapter, type StreamFormatter } from "../base.js"
import type { InternalRequest } from "../internal/request.js"
import { parseRequest } from "./inbound/parse-request.js"
import { routes } from "./inbound/routes.js"
import { errorResponse } from "./inbound/write-error.js"
import { formatResponse } from "./inbound/write-reply.js"
import { LlamaCppStreamFormatter } from "./inbound/write-stream.js"
import { LLAMACPP } from "./protocol.js"

/** llama-server's own routes, which editors use for completion and fill-in-the-middle. */
export class LlamaCppAdapter extends BaseAdapter {
  readonly name = LLAMACPP
  readonly routes = routes

  parseRequest = parseRequest
  formatResponse = formatResponse
  createErrorResponse = errorResponse

  createStreamFormatter(request: InternalRequest): StreamFormatter {
    return new LlamaCppStreamFormatter(request)
  }
}
