import type { InputTokenCountParams } from "openai/resources/responses/input-tokens"
import type { FormatResponse } from "../../base.js"
import type { Losses } from "../../internal/losses.js"
import type { InternalRequest } from "../../internal/request.js"
import type { Codec, ResolvedTarget, UnaryCall } from "../../provider.js"
import { formatterFactory } from "../../stream/event-stream.js"
import { pick } from "../../util/json.js"
import type { Target } from "../../wire.js"
import { chatCodec } from "../chat/outbound/write-request.js"
import { SSE_WITH_DONE } from "../shared/inbound/write-stream.js"
import { OpenAIProviderAdapter } from "../shared/provider.js"
import { parseRequest } from "./inbound/parse-request.js"
import { routes } from "./inbound/routes.js"
import { recall } from "./inbound/stored-responses.js"
import { writeReply } from "./inbound/write-reply.js"
import { ResponsesEventWriter } from "./inbound/write-stream.js"
import { needsChat } from "./outbound/needs-chat.js"
import { createEventReader } from "./outbound/read-reply.js"
import { rules, writeRequest } from "./outbound/write-request.js"
import { RESPONSES } from "./protocol.js"

/** The fields to send to the counting route, which refuses those that only control generation. */
const COUNTED: (keyof InputTokenCountParams)[] = [
  "model",
  "instructions",
  "input",
  "conversation",
  "previous_response_id",
  "tools",
  "tool_choice",
  "parallel_tool_calls",
  "reasoning",
  "text",
]

/** OpenAI's Responses API. */
export class OpenAIResponsesAdapter extends OpenAIProviderAdapter {
  readonly name = RESPONSES
  readonly routes = routes

  parseRequest = parseRequest
  formatResponse: FormatResponse = writeReply
  createStreamFormatter = formatterFactory(SSE_WITH_DONE, ResponsesEventWriter)
  override recall = recall
  protected readonly codec: Codec = { rules, writeRequest, createEventReader }

  protected override otherCodec({ quirks }: ResolvedTarget, request: InternalRequest): Codec | undefined {
    return quirks.chat_route && needsChat(request, quirks) ? chatCodec : undefined
  }

  override countTokens(request: InternalRequest, target: Target, losses: Losses): UnaryCall<number> {
    const quirks = { ...target.quirks, chat_route: false }
    const { body } = this.formatRequest(request, { ...target, quirks }, losses)
    return {
      call: { path: "/responses/input_tokens", body: pick(body, COUNTED) },
      read: (reply) => Number(reply.input_tokens),
    }
  }
}
