import type { MessageCountTokensParams } from "@anthropic-ai/sdk/resources/beta/messages"
import type { CreateErrorResponse, FormatResponse } from "../base.js"
import type { Losses } from "../internal/losses.js"
import type { InternalRequest } from "../internal/request.js"
import { type Codec, listedIds, ProviderAdapter, type UnaryCall } from "../provider.js"
import { formatterFactory } from "../stream/event-stream.js"
import { SSE } from "../stream/framing.js"
import { pick } from "../util/json.js"
import type { Target } from "../wire.js"
import { parseRequest } from "./inbound/parse-request.js"
import { routes } from "./inbound/routes.js"
import { recall } from "./inbound/threads.js"
import { errorResponse } from "./inbound/write-error.js"
import { writeReply } from "./inbound/write-reply.js"
import { AnthropicEventWriter } from "./inbound/write-stream.js"
import { createEventReader } from "./outbound/read-reply.js"
import { rules, writeRequest } from "./outbound/write-request.js"
import { ANTHROPIC, VENDOR, VERSION_HEADER } from "./protocol.js"

/** @internal The fields to send to the counting route, which refuses those that only control generation. */
export const COUNTED: (keyof MessageCountTokensParams)[] = [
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
  readonly modelList = { path: "/v1/models?limit=1000", headers: VERSION_HEADER, read: listedIds }

  parseRequest = parseRequest
  formatResponse: FormatResponse = writeReply
  createStreamFormatter = formatterFactory(SSE, AnthropicEventWriter)
  createErrorResponse: CreateErrorResponse = errorResponse
  override recall = recall
  protected readonly codec: Codec = { rules, writeRequest, createEventReader }

  override authHeaders(key: string): Record<string, string> {
    return { "x-api-key": key }
  }

  override countTokens(request: InternalRequest, target: Target, losses: Losses): UnaryCall<number> {
    const { headers, body } = this.formatRequest(request, target, losses)
    return {
      call: { path: "/v1/messages/count_tokens", headers, body: pick(body, COUNTED) },
      read: (reply) => Number(reply.input_tokens),
    }
  }
}
