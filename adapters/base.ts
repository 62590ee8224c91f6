import type { Recall, Recalled } from "./histories/recall.js"
import type { ProxyError } from "./internal/errors.js"
import type { Protocol } from "./internal/extra.js"
import type { Losses } from "./internal/losses.js"
import type { InternalRequest } from "./internal/request.js"
import type { InternalResponse, StreamChunk } from "./internal/response.js"
import type { Route } from "./routes.js"
import type { JsonObject } from "./util/json.js"
import type { ReplyContext, WireReply, WireRequest } from "./wire.js"

/** Writes one streamed reply as text. It is synchronous, and holds that stream's id and state. */
export interface StreamFormatter {
  readonly contentType: string
  formatStreamChunk(chunk: StreamChunk): string
  formatStreamEnd(): string
  formatStreamError(error: ProxyError): string
  /**
   * Text to send while the model is silent. It keeps the connection open, and this protocol's clients skip
   * it.
   */
  keepAlive(): string
}

/**
 * The signatures that the built-in adapters publish. They say `JsonObject` where the functions behind them
 * use the vendors' types, which the library's users have not installed.
 */
export type FormatResponse<Body = JsonObject> = (
  response: InternalResponse,
  request: InternalRequest,
  context: ReplyContext,
) => Body
export type CreateErrorResponse = (error: ProxyError) => WireReply

/** The client-facing side of a protocol. Adapters only translate: they do no I/O. */
export abstract class BaseAdapter {
  abstract readonly name: Protocol
  abstract readonly routes: readonly Route[]

  abstract parseRequest(wire: WireRequest, losses: Losses): InternalRequest
  abstract formatResponse(
    response: InternalResponse,
    request: InternalRequest,
    context: ReplyContext,
  ): JsonObject | JsonObject[]
  abstract createStreamFormatter(request: InternalRequest, context: ReplyContext): StreamFormatter
  abstract createErrorResponse(error: ProxyError): WireReply

  /**
   * For protocols whose clients may leave their history on the server: fills that history in, and says what to store
   * with the reply. It returns no promise unless it reads the store, and nothing if the request has no such need.
   */
  recall?(wire: WireRequest, recall: Recall): Recalled | Promise<Recalled> | undefined
}
