import type { StreamFormatter } from "../base.js"
import type { Losses } from "../internal/losses.js"
import type { InternalRequest } from "../internal/request.js"
import { readModelIds } from "../openai/chat/models.js"
import { type Exchange, ProviderAdapter } from "../provider.js"
import { pick } from "../util/json.js"
import type { ReplyContext, Target } from "../wire.js"
import { errorResponse } from "./errors.js"
import { parseRequest } from "./parse-request.js"
import { ANTHROPIC, VENDOR, VERSION_HEADER } from "./protocol.js"
import { createEventReader } from "./read-reply.js"
import { formatResponse } from "./response.js"
import { routes } from "./routes.js"
import { AnthropicStreamFormatter } from "./stream.js"
import { capabilities, writeRequest } from "./write-request.js"

/** The counting route refuses the fields that only steer generation. */
const COUNTED = [
  "model",
  "system",
  "messages",
  "tools",
  "tool_choice",
  "thinking",
  "output_config",
  "mcp_servers",
]

/** Anthropic's Messages API. */
export class AnthropicAdapter extends ProviderAdapter {
  readonly name = ANTHROPIC
  readonly vendor = VENDOR
  readonly routes = routes
  readonly modelList = { path: "/v1/models?limit=1000", headers: VERSION_HEADER, read: readModelIds }

  parseRequest = parseRequest
  formatResponse = formatResponse
  createErrorResponse = errorResponse
  protected readonly codec = { capabilities, writeRequest, createEventReader }

  createStreamFormatter(request: InternalRequest, { losses }: ReplyContext): StreamFormatter {
    return new AnthropicStreamFormatter(request, losses)
  }

  authHeaders(key: string): Record<string, string> {
    return { "x-api-key": key }
  }

  override countTokens(request: InternalRequest, target: Target, losses: Losses): Exchange<number> {
    const { headers, body } = this.formatRequest(request, target, losses)
    return {
      call: { path: "/v1/messages/count_tokens", headers, body: pick(body, COUNTED) },
      read: (reply) => Number(reply.input_tokens),
    }
  }
}
