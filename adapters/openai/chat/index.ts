import type { FormatResponse } from "../../base.js"
import type { Losses } from "../../internal/losses.js"
import type { InternalRequest } from "../../internal/request.js"
import type { Codec } from "../../provider.js"
import type { Route } from "../../routes.js"
import { formatterFactory } from "../../stream/event-stream.js"
import { isObject, omit } from "../../util/json.js"
import type { WireRequest } from "../../wire.js"
import { parseRequest as parseResponsesRequest } from "../responses/inbound/parse-request.js"
import { embeddingRoute } from "../shared/inbound/embedding-route.js"
import { forwardedRoutes } from "../shared/inbound/forwarded-routes.js"
import { modelRoutes } from "../shared/inbound/model-routes.js"
import { SSE_WITH_DONE } from "../shared/inbound/write-stream.js"
import { CHAT } from "../shared/protocol.js"
import { OpenAIProviderAdapter } from "../shared/provider.js"
import { parseRequest } from "./inbound/parse-request.js"
import { writeReply } from "./inbound/write-reply.js"
import { ChatEventWriter } from "./inbound/write-stream.js"
import { chatCodec } from "./outbound/write-request.js"

/** OpenAI's Chat Completions, and the many servers that imitate it. */
export class OpenAIChatAdapter extends OpenAIProviderAdapter {
  readonly name = CHAT
  readonly routes: Route[] = [
    { method: "POST", path: "/v1/chat/completions", action: "generate" },
    { method: "POST", path: "/chat/completions", action: "generate" },
    embeddingRoute,
    ...modelRoutes,
    ...forwardedRoutes,
  ]

  formatResponse: FormatResponse = writeReply
  createStreamFormatter = formatterFactory(SSE_WITH_DONE, ChatEventWriter)
  protected readonly codec: Codec = chatCodec

  parseRequest(wire: WireRequest, losses: Losses): InternalRequest {
    const { body } = wire
    if (!isObject(body) || body.messages != null || body.input == null) return parseRequest(wire)
    // Cursor posts a Responses body here, and expects a chat reply.
    const request = parseResponsesRequest({ ...wire, body: omit(body, ["stream_options"]) }, losses)
    const includeUsage = isObject(body.stream_options) && body.stream_options.include_usage === true
    return { ...request, delivery: { stream: request.delivery.stream, includeUsage } }
  }
}
