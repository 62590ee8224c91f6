import type { CreateErrorResponse, FormatResponse } from "../base.js"
import type { ProxyError } from "../internal/errors.js"
import { type Codec, ProviderAdapter } from "../provider.js"
import { formatterFactory } from "../stream/event-stream.js"
import { EVENT_STREAM } from "./framing.js"
import { parseRequest } from "./inbound/parse-request.js"
import { routes } from "./inbound/routes.js"
import { errorResponse } from "./inbound/write-error.js"
import { writeReply } from "./inbound/write-reply.js"
import { ConverseEventWriter } from "./inbound/write-stream.js"
import { createEventReader } from "./outbound/read-reply.js"
import { rules, writeRequest } from "./outbound/write-request.js"
import { BEDROCK } from "./protocol.js"

/** Bedrock's status for a model that failed. The request is not at fault. */
const MODEL_ERROR = 424

/** Amazon Bedrock's Converse API. */
export class BedrockAdapter extends ProviderAdapter {
  readonly name = BEDROCK
  readonly vendor = BEDROCK
  readonly routes = routes
  /** Bedrock lists its models at another host. */
  readonly modelList = undefined

  parseRequest = parseRequest
  formatResponse: FormatResponse = writeReply
  createStreamFormatter = formatterFactory(EVENT_STREAM, ConverseEventWriter)
  createErrorResponse: CreateErrorResponse = errorResponse
  protected readonly codec: Codec = { rules, writeRequest, createEventReader }

  override parseError(status: number, body: string): ProxyError {
    return super.parseError(status === MODEL_ERROR ? 502 : status, body)
  }
}
