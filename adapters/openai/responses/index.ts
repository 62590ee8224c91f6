import type { StreamFormatter } from "../../base.js"
import { ProxyError } from "../../internal/errors.js"
import type { Losses } from "../../internal/losses.js"
import type { InternalRequest } from "../../internal/request.js"
import type { Exchange } from "../../provider.js"
import type { Route } from "../../routes.js"
import { pick } from "../../util/json.js"
import type { ReplyContext, Target } from "../../wire.js"
import { OpenAIProviderAdapter } from "../chat/provider.js"
import { parseRequest } from "./parse-request.js"
import { RESPONSES } from "./protocol.js"
import { createEventReader } from "./read-reply.js"
import { formatResponse } from "./response.js"
import { recall, storedRoutes } from "./stored.js"
import { ResponsesStreamFormatter } from "./stream.js"
import { capabilities, writeRequest } from "./write-request.js"

/** The counting route refuses the fields that only steer generation. */
const COUNTED = [
  "model",
  "instructions",
  "input",
  "tools",
  "tool_choice",
  "parallel_tool_calls",
  "reasoning",
  "text",
]

/** On a 426 Codex turns to HTTP at once. On any other status it first tries again and again. */
function refuseWebSocket(): never {
  throw new ProxyError("invalid-request", "Responses are served by POST, not over a WebSocket.", {
    status: 426,
  })
}

/** OpenAI's Responses API. */
export class OpenAIResponsesAdapter extends OpenAIProviderAdapter {
  readonly name = RESPONSES
  readonly routes: Route[] = [
    ...["/v1/responses", "/responses"].flatMap((path): Route[] => [
      { method: "POST", path, action: "generate" },
      { method: "GET", path, action: "describe", reply: refuseWebSocket },
    ]),
    {
      method: "POST",
      path: "/v1/responses/input_tokens",
      action: "count",
      reply: (tokens) => ({ object: "response.input_tokens", input_tokens: tokens }),
    },
    ...storedRoutes,
  ]

  parseRequest = parseRequest
  formatResponse = formatResponse
  override recall = recall
  protected readonly codec = { capabilities, writeRequest, createEventReader }

  createStreamFormatter(request: InternalRequest, context: ReplyContext): StreamFormatter {
    return new ResponsesStreamFormatter(request, context)
  }

  override countTokens(request: InternalRequest, target: Target, losses: Losses): Exchange<number> {
    const { body } = this.formatRequest(request, target, losses)
    return {
      call: { path: "/responses/input_tokens", body: pick(body, COUNTED) },
      read: (reply) => Number(reply.input_tokens),
    }
  }
}
