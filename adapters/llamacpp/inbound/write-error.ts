import type { ProxyError } from "../../internal/errors.js"
import { writeError as writeOpenAIError } from "../../openai/shared/inbound/write-error.js"
import type { WireReply } from "../../wire.js"
import type { ErrorBody } from "../types.js"

export function writeError(error: ProxyError): ErrorBody {
  const { message, type } = writeOpenAIError(error)
  const body = { code: error.status, message, type }
  if (error.kind !== "context-overflow") return { error: body }
  const { prompt, limit } = error.details.tokens ?? {}
  return { error: { ...body, type: "exceed_context_size_error", n_prompt_tokens: prompt, n_ctx: limit } }
}

export function errorResponse(error: ProxyError): WireReply {
  return { status: error.status, body: writeError(error) }
}
