import type { ErrorKind, ProxyError } from "../../internal/errors.js"
import type { WireReply } from "../../wire.js"
import type { ErrorBody } from "../types.js"

const STATUSES: Record<ErrorKind, string> = {
  "invalid-request": "INVALID_ARGUMENT",
  "context-overflow": "INVALID_ARGUMENT",
  authentication: "UNAUTHENTICATED",
  permission: "PERMISSION_DENIED",
  "not-found": "NOT_FOUND",
  "too-large": "INVALID_ARGUMENT",
  "rate-limit": "RESOURCE_EXHAUSTED",
  internal: "INTERNAL",
  upstream: "INTERNAL",
  unreachable: "UNAVAILABLE",
  overloaded: "UNAVAILABLE",
  timeout: "DEADLINE_EXCEEDED",
}

export function writeError({ kind, status, message, details: { tokens } }: ProxyError): ErrorBody {
  const text = tokens
    ? `The input token count (${tokens.prompt}) exceeds the maximum number of tokens allowed (${tokens.limit}).`
    : message
  return { error: { code: status, message: text, status: STATUSES[kind] } }
}

export function errorResponse(error: ProxyError): WireReply {
  return { status: error.status, body: writeError(error) }
}
