import type { CreateErrorResponse, FormatResponse } from "../base.js"
import type { Losses } from "../internal/losses.js"
import type { InternalRequest } from "../internal/request.js"
import { type Codec, ProviderAdapter, type UnaryCall } from "../provider.js"
import { formatterFactory } from "../stream/event-stream.js"
import { type JsonObject, stringsUnder } from "../util/json.js"
import type { Target } from "../wire.js"
import { recall } from "./inbound/cached-contents.js"
import { parseRequest } from "./inbound/parse-request.js"
import { routes } from "./inbound/routes.js"
import { errorResponse } from "./inbound/write-error.js"
import { writeReply } from "./inbound/write-reply.js"
import { framingFor, GeminiEventWriter } from "./inbound/write-stream.js"
import { embed } from "./outbound/embed.js"
import { createEventReader } from "./outbound/read-reply.js"
import { rules, writeRequest } from "./outbound/write-request.js"
import { bareName, GEMINI, modelPath, resourceName, THOUGHT } from "./protocol.js"

/** Google's Gemini API. */
export class GeminiAdapter extends ProviderAdapter {
  readonly name = GEMINI
  readonly vendor = THOUGHT.issuer
  readonly routes = routes
  readonly modelList = {
    path: "/v1beta/models?pageSize=1000",
    read: (body: JsonObject) => stringsUnder(body.models, "name").map(bareName),
  }

  parseRequest = parseRequest
  formatResponse: FormatResponse = writeReply
  createStreamFormatter = formatterFactory(framingFor, GeminiEventWriter)
  createErrorResponse: CreateErrorResponse = errorResponse
  override recall = recall
  override embed = embed
  protected readonly codec: Codec = { rules, writeRequest, createEventReader }

  override authHeaders(key: string): Record<string, string> {
    return { "x-goog-api-key": key }
  }

  override countTokens(request: InternalRequest, target: Target, losses: Losses): UnaryCall<number> {
    const { body } = this.formatRequest(request, target, losses)
    const counted = { generateContentRequest: { ...body, model: resourceName(target.model) } }
    return {
      call: { path: modelPath(target.model, "countTokens"), body: counted },
      read: (reply) => Number(reply.totalTokens),
    }
  }
}
