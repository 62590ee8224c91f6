import type { StreamFormatter } from "../base.js"
import type { InternalRequest } from "../internal/request.js"
import type { InternalResponse } from "../internal/response.js"
import { type Codec, ProviderAdapter } from "../provider.js"
import { type JsonObject, stringsUnder } from "../util/json.js"
import type { ReplyContext } from "../wire.js"
import { parseRequest } from "./inbound/parse-request.js"
import { routes } from "./inbound/routes.js"
import { errorResponse } from "./inbound/write-error.js"
import { OllamaReply } from "./inbound/write-reply.js"
import { embed } from "./outbound/embed.js"
import { createEventReader } from "./outbound/read-reply.js"
import { capabilities, writeRequest } from "./outbound/write-request.js"
import { OLLAMA } from "./protocol.js"

/** Ollama's own API. */
export class OllamaAdapter extends ProviderAdapter {
  readonly name = OLLAMA
  readonly vendor = "ollama"
  readonly routes = routes
  readonly modelList = { path: "/api/tags", read: (body: JsonObject) => stringsUnder(body.models, "name") }

  parseRequest = parseRequest
  createErrorResponse = errorResponse
  override embed = embed
  protected readonly codec = { capabilities, writeRequest, createEventReader }

  formatResponse(response: InternalResponse, request: InternalRequest, context: ReplyContext): JsonObject {
    return new OllamaReply(request, context).whole(response)
  }

  createStreamFormatter(request: InternalRequest, context: ReplyContext): StreamFormatter {
    return new OllamaReply(request, context)
  }

  authHeaders(key: string): Record<string, string> {
    return { authorization: `Bearer ${key}` }
  }

  protected override rawCodec(): Codec {
    return this.codec
  }
}
