import { BaseAdapter, type StreamFormatter } from "../../base.js"
import type { InternalRequest } from "../../internal/request.js"
import type { Route } from "../../routes.js"
import { errorResponse } from "../shared/inbound/write-error.js"
import { parseRequest } from "./inbound/parse-request.js"
import { formatResponse, head } from "./inbound/write-reply.js"
import { CompletionStreamFormatter } from "./inbound/write-stream.js"
import { COMPLETIONS, FIM_PATH } from "./protocol.js"

/** OpenAI's older Completions API. */
export class OpenAICompletionsAdapter extends BaseAdapter {
  readonly name = COMPLETIONS
  readonly routes: Route[] = ["/v1/completions", FIM_PATH].map(
    (path): Route => ({ method: "POST", path, action: "generate" }),
  )

  parseRequest = parseRequest
  formatResponse = formatResponse
  createErrorResponse = errorResponse

  createStreamFormatter(request: InternalRequest): StreamFormatter {
    return new CompletionStreamFormatter(request, head(request))
  }
}
