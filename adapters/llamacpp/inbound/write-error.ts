import type { ProxyError } from "../../internal/errors.js"
import { writeError as writeOpenAIError } from "../../openai/shared/inbound/write-error.js"
import type { WireReply } from "../../wire.js"
import type { ErrorBody } from "../types.js"

export function writeError(error: ProxyError): ErrorBody {
  const { message, type } = writeOpenAIError(error)
  const {
    kind,
    status: code,
    details: { tokens },
  } = error
  if (kind !== "context-overflow") return { error: { code, message, type } }
  return {
    error: {
      code,
      message,
      type: "exceed_context_size_error",
      n_prompt_tokens: tokens?.prompt,
      n_ctx: tokens?.limit,
    },
  }
}

export function errorResponse(error: ProxyError): WireReply {
  return { status: error.status, body: writeError(error) }
}
