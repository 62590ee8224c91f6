import { BaseAdapter, type StreamFormatter } from "../base.js"
import type { InternalRequest } from "../internal/request.js"
import { LLAMACPP, parseRequest } from "./parse-request.js"
import { errorResponse, formatResponse, LlamaCppStreamFormatter } from "./reply.js"
import { routes } from "./routes.js"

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
