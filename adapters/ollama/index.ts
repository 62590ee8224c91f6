import type { CreateErrorResponse, StreamFormatter } from "../base.js"
import type { InternalRequest } from "../internal/request.js"
import type { InternalResponse } from "../internal/response.js"
import { type Codec, ProviderAdapter } from "../provider.js"
import { streamFormatter } from "../stream/event-stream.js"
import { NDJSON } from "../stream/framing.js"
import { type JsonObject, stringsUnder } from "../util/json.js"
import type { ReplyContext } from "../wire.js"
import { parseRequest } from "./inbound/parse-request.js"
import { routes } from "./inbound/routes.js"
import { writeReply } from "./inbound/write-reply.js"
import { OllamaEventWriter } from "./inbound/write-stream.js"
import { embed } from "./outbound/embed.js"
import { createEventReader } from "./outbound/read-reply.js"
import { rules, writeRequest } from "./outbound/write-request.js"
import { OLLAMA } from "./protocol.js"

/** Ollama's own API. */
export class OllamaAdapter extends ProviderAdapter {
  readonly name = OLLAMA
  readonly vendor = "ollama"
  readonly routes = routes
  readonly modelList = { path: "/api/tags", read: (body: JsonObject) => stringsUnder(body.models, "name") }

  parseRequest = parseRequest
  createErrorResponse: CreateErrorResponse = ({ status, message }) => ({ status, body: { error: message } })
  override embed = embed
  protected readonly codec: Codec = { rules, writeRequest, createEventReader }

  formatResponse(response: InternalResponse, request: InternalRequest, context: ReplyContext): JsonObject {
    return writeReply(response, request, context)
  }

  createStreamFormatter(request: InternalRequest, context: ReplyContext): StreamFormatter {
    return streamFormatter(NDJSON, (sink) => new OllamaEventWriter(sink, request, context))
  }

  protected override rawCodec(): Codec {
    return this.codec
  }
}
