import type { ErrorKind, ProxyError } from "../../internal/errors.js"
import type { WireReply } from "../../wire.js"
import type { ErrorBody, ErrorType } from "../types.js"

const TYPES: Record<ErrorKind, ErrorType> = {
  "invalid-request": "invalid_request_error",
  "context-overflow": "invalid_request_error",
  authentication: "authentication_error",
  permission: "permission_error",
  "not-found": "not_found_error",
  "too-large": "request_too_large",
  "rate-limit": "rate_limit_error",
  internal: "api_error",
  upstream: "api_error",
  unreachable: "api_error",
  overloaded: "overloaded_error",
  timeout: "timeout_error",
}

/** Claude Code compacts its history when it reads these words. */
function overflowMessage({ message, details: { tokens } }: ProxyError): string {
  if (tokens) return `prompt is too long: ${tokens.prompt} tokens > ${tokens.limit} maximum`
  return message.startsWith("prompt is too long") ? message : `prompt is too long: ${message}`
}

export function writeError(error: ProxyError): ErrorBody {
  const message = error.kind === "context-overflow" ? overflowMessage(error) : error.message
  const { code } = error.details
  // Anthropic's SDKs recover from a thread's errors by their codes.
  const details = code?.startsWith("thread_") ? { details: { error_code: code } } : undefined
  return { type: "error", error: { type: TYPES[error.kind], message, ...details } }
}

export function errorResponse(error: ProxyError): WireReply {
  return { status: error.kind === "overloaded" ? 529 : error.status, body: writeError(error) }
}
