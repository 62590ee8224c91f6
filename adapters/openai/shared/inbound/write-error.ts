import type { ErrorObject } from "openai/resources/shared"
import type { ErrorKind, ProxyError } from "../../../internal/errors.js"
import type { WireReply } from "../../../wire.js"
import type { ErrorBody } from "../types.js"

const TYPES_AND_CODES: Record<ErrorKind, Pick<ErrorObject, "type" | "code">> = {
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

/** The error object of every OpenAI protocol. */
export function writeError({ kind, message, details }: ProxyError): ErrorObject {
  const { tokens, param, code } = details
  return {
    message: tokens
      ? `This model's maximum context length is ${tokens.limit} tokens. However, your messages resulted in ${tokens.prompt} tokens.`
      : message,
    type: code === "insufficient_quota" ? code : TYPES_AND_CODES[kind].type,
    param: param ?? null,
    code: code ?? TYPES_AND_CODES[kind].code,
  }
}

export function errorResponse(error: ProxyError): WireReply {
  return { status: error.status, body: { error: writeError(error) } satisfies ErrorBody }
}
