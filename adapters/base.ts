import type { ProxyError } from "./internal/errors.js"
import type { Protocol } from "./internal/extra.js"
import type { Losses } from "./internal/losses.js"
import type { InternalRequest } from "./internal/request.js"
import type { InternalResponse, StreamChunk } from "./internal/response.js"
import type { Archive, Route } from "./routes.js"
import type { JsonObject } from "./util/json.js"
import type { ReplyContext, WireReply, WireRequest } from "./wire.js"

/** Writes one streamed reply. It is synchronous, and holds that stream's id and state. */
export interface StreamFormatter {
  readonly contentType: string
  formatStreamChunk(chunk: StreamChunk): string
  formatStreamEnd(): string
  formatStreamError(error: ProxyError): string
  /** Bytes that keep this protocol's clients waiting without upsetting their parsers. */
  keepAlive(): string
}

/**
 * The signatures that the built-in adapters publish. They say `JsonObject` where the functions behind them
 * use the vendors' types, which the library's users have not installed.
 */
export type FormatResponse = (
  response: InternalResponse,
  request: InternalRequest,
  context: ReplyContext,
) => JsonObject
export type CreateErrorResponse = (error: ProxyError) => WireReply

/** A protocol as clients speak it to us. Adapters only translate: they do no I/O. */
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
   * For protocols whose clients leave their history with the server: the request with that history in it.
   * `delegated` says whether the request's provider speaks this protocol, and so may hold history of its own.
   */
  recall?(wire: WireRequest, archive: Archive, delegated: () => boolean): Promise<WireRequest>
}
