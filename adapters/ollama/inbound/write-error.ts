import type { ProxyError } from "../../internal/errors.js"
import type { WireReply } from "../../wire.js"
import type { ErrorBody } from "../types.js"

export function writeError({ message }: ProxyError): ErrorBody {
  return { error: message }
}

export function errorResponse(error: ProxyError): WireReply {
  return { status: error.status, body: writeError(error) }
}
