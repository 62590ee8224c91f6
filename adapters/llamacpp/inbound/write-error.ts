import type { ProxyError } from "../../internal/errors.js"
import { writeError } from "../../openai/shared/inbound/write-error.js"
import type { WireReply } from "../../wire.js"

export function errorResponse(error: ProxyError): WireReply {
  const { message, type } = writeError(error)
  const { tokens } = error.details
  const overflow = error.kind === "context-overflow" && {
    type: "exceed_context_size_error",
    n_prompt_tokens: tokens?.prompt,
    n_ctx: tokens?.limit,
  }
  return { status: error.status, body: { error: { code: error.status, message, type, ...overflow } } }
}
