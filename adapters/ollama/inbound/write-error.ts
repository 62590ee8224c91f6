import type { ProxyError } from "../../internal/errors.js"
import type { WireReply } from "../../wire.js"

export function errorResponse({ status, message }: ProxyError): WireReply {
  return { status, body: { error: message } }
}
