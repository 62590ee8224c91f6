import { BaseAdapter, type CreateErrorResponse, type FormatResponse } from "../../base.js"
import { formatterFactory } from "../../stream/event-stream.js"
import { INTERACTIONS_SSE } from "./events.js"
import { parseRequest } from "./parse-request.js"
import { INTERACTIONS } from "./protocol.js"
import { routes } from "./routes.js"
import { recall } from "./stored.js"
import { errorResponse } from "./write-error.js"
import { writeReply } from "./write-reply.js"
import { InteractionEventWriter } from "./write-stream.js"

/** Google's Interactions API, for clients only. A Gemini provider is asked through `generateContent`. */
export class InteractionsAdapter extends BaseAdapter {
  readonly name = INTERACTIONS
  readonly routes = routes

  parseRequest = parseRequest
  formatResponse: FormatResponse = writeReply
  createStreamFormatter = formatterFactory(INTERACTIONS_SSE, InteractionEventWriter)
  createErrorResponse: CreateErrorResponse = errorResponse
  override recall = recall
}
