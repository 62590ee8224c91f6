import type { StreamFormatter } from "../base.js"
import type { Losses } from "../internal/losses.js"
import type { InternalRequest } from "../internal/request.js"
import { type Exchange, ProviderAdapter } from "../provider.js"
import { type JsonObject, stringsUnder } from "../util/json.js"
import type { ReplyContext, Target } from "../wire.js"
import { parseRequest } from "./inbound/parse-request.js"
import { routes } from "./inbound/routes.js"
import { errorResponse } from "./inbound/write-error.js"
import { formatResponse } from "./inbound/write-reply.js"
import { GeminiStreamFormatter } from "./inbound/write-stream.js"
import { embed } from "./outbound/embed.js"
import { createEventReader } from "./outbound/read-reply.js"
import { capabilities, writeRequest } from "./outbound/write-request.js"
import { GEMINI, modelPath, THOUGHT } from "./protocol.js"

/** Google's Gemini API. */
export class GeminiAdapter extends ProviderAdapter {
  readonly name = GEMINI
  readonly vendor = THOUGHT.issuer
  readonly routes = routes
  readonly modelList = {
    path: "/v1beta/models?pageSize=1000",
    read: (body: JsonObject) =>
      stringsUnder(body.models, "name").map((name) => name.replace(/^models\//, "")),
  }

  parseRequest = parseRequest
  formatResponse = formatResponse
  createErrorResponse = errorResponse
  override embed = embed
  protected readonly codec = { capabilities, writeRequest, createEventReader }

  createStreamFormatter(request: InternalRequest, { losses }: ReplyContext): StreamFormatter {
    return new GeminiStreamFormatter(request, losses)
  }

  authHeaders(key: string): Record<string, string> {
    return { "x-goog-api-key": key }
  }

  override countTokens(request: InternalRequest, target: Target, losses: Losses): Exchange<number> {
    const { body } = this.formatRequest(request, target, losses)
    const generateContentRequest = { ...body, model: `models/${target.model.replace(/^models\//, "")}` }
    return {
      call: { path: modelPath(target.model, "countTokens"), body: { generateContentRequest } },
      read: (reply) => Number(reply.totalTokens),
    }
  }
}
