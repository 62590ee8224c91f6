import type { ErrorKind, ProxyError } from "../../../internal/errors.js"
import type { WireReply } from "../../../wire.js"

const WORDING: Record<ErrorKind, { type: string; code: string | null }> = {
  "invalid-request": { type: "invalid_request_error", code: null },
  "context-overflow": { type: "invalid_request_error", code: "context_length_exceeded" },
  authentication: { type: "invalid_request_error", code: "invalid_api_key" },
  permission: { type: "permission_error", code: null },
  "not-found": { type: "invalid_request_error", code: "not_found" },
  "too-large": { type: "invalid_request_error", code: "request_too_large" },
  "rate-limit": { type: "rate_limit_error", code: "rate_limit_exceeded" },
  internal: { type: "server_error", code: "server_error" },
  upstream: { type: "server_error", code: "server_error" },
  unreachable: { type: "server_error", code: "provider_unreachable" },
  overloaded: { type: "server_error", code: "server_is_overloaded" },
  timeout: { type: "server_error", code: "timeout" },
}

export interface OpenAIError {
  message: string
  type: string
  param: string | null
  code: string | null
}

/** The error object of every OpenAI protocol. */
export function writeError({ kind, message, details }: ProxyError): OpenAIError {
  const { tokens, param, code } = details
  return {
    message: tokens
      ? `This model's maximum context length is ${tokens.limit} tokens. However, your messages resulted in ${tokens.prompt} tokens.`
      : message,
    type: WORDING[kind].type,
    param: param ?? null,
    code: code ?? WORDING[kind].code,
  }
}

export function errorResponse(error: ProxyError): WireReply {
  return { status: error.status, body: { error: writeError(error) } }
}
