import { BaseAdapter } from "../../base.js"
import type { Route } from "../../routes.js"
import { isOpenAISdk } from "../../shared/user-agents.js"
import { formatterFactory } from "../../stream/event-stream.js"
import { errorResponse } from "../shared/inbound/write-error.js"
import { SSE_WITH_DONE } from "../shared/inbound/write-stream.js"
import { parseRequest } from "./inbound/parse-request.js"
import { writeReply } from "./inbound/write-reply.js"
import { CompletionEventWriter } from "./inbound/write-stream.js"
import { COMPLETIONS, FIM_PATH } from "./protocol.js"

/** OpenAI's older Completions API. */
export class OpenAICompletionsAdapter extends BaseAdapter {
  readonly name = COMPLETIONS
  readonly routes: Route[] = [
    { method: "POST", path: "/v1/completions", action: "generate" },
    { method: "POST", path: FIM_PATH, action: "generate" },
    // For any other client, this path is llama.cpp's.
    { method: "POST", path: "/completions", when: isOpenAISdk, action: "generate" },
  ]

  parseRequest = parseRequest
  formatResponse = writeReply
  createStreamFormatter = formatterFactory(SSE_WITH_DONE, CompletionEventWriter)
  createErrorResponse = errorResponse
}
