import type { ErrorKind, ProxyError } from "../../internal/errors.js"
import type { WireReply } from "../../wire.js"
import { writeError as writeGeminiError } from "../inbound/write-error.js"
import type { ErrorBody } from "./types.js"

const CODES: Record<ErrorKind, string> = {
  "invalid-request": "invalid_request",
  "context-overflow": "invalid_request",
  authentication: "authentication",
  permission: "permission_denied",
  "not-found": "not_found",
  "too-large": "invalid_request",
  "rate-limit": "rate_limit_exceeded",
  internal: "api_error",
  upstream: "api_error",
  unreachable: "service_unavailable",
  overloaded: "service_unavailable",
  timeout: "deadline_exceeded",
}

/** The message is that of `generateContent`, but the code is a word and not the HTTP status. */
export function writeError(error: ProxyError): ErrorBody {
  return { error: { code: CODES[error.kind], message: String(writeGeminiError(error).error.message) } }
}

export function errorResponse(error: ProxyError): WireReply {
  return { status: error.status, body: writeError(error) }
}
