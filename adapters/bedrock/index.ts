import { BaseAdapter, type CreateErrorResponse, type FormatResponse, type StreamFormatter } from "../base.js"
import type { InternalRequest } from "../internal/request.js"
import { streamFormatter } from "../stream/event-stream.js"
import type { ReplyContext } from "../wire.js"
import { EVENT_STREAM } from "./framing.js"
import { parseRequest } from "./inbound/parse-request.js"
import { routes } from "./inbound/routes.js"
import { errorResponse } from "./inbound/write-error.js"
import { writeReply } from "./inbound/write-reply.js"
import { ConverseEventWriter } from "./inbound/write-stream.js"
import { BEDROCK } from "./protocol.js"

/** Amazon Bedrock's Converse API. */
export class BedrockAdapter extends BaseAdapter {
  readonly name = BEDROCK
  readonly routes = routes

  parseRequest = parseRequest
  formatResponse: FormatResponse = writeReply
  createErrorResponse: CreateErrorResponse = errorResponse

  createStreamFormatter(_: InternalRequest, { losses }: ReplyContext): StreamFormatter {
    return streamFormatter(EVENT_STREAM, (sink) => new ConverseEventWriter(sink, losses))
  }
}
