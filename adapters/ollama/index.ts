import type { CreateErrorResponse, FormatResponse } from "../base.js"
import { type Codec, ProviderAdapter } from "../provider.js"
import { formatterFactory } from "../stream/event-stream.js"
import { NDJSON } from "../stream/framing.js"
import { type JsonObject, stringsUnder } from "../util/json.js"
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
  formatResponse: FormatResponse = writeReply
  createErrorResponse: CreateErrorResponse = ({ status, message }) => ({ status, body: { error: message } })
  createStreamFormatter = formatterFactory(NDJSON, OllamaEventWriter)
  override embed = embed
  protected readonly codec: Codec = { rules, writeRequest, createEventReader }

  protected override rawCodec(): Codec {
    return this.codec
  }
}
