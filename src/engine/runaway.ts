import { ProxyError } from "../../adapters/internal/errors.js"

/** The request is at fault, so it does not fall back: the client should learn to send a simpler one. */
export function runawayError(): ProxyError {
  return new ProxyError(
    "invalid-request",
    "The request was stopped because it held up the model's other work. Its grammar, schema or prompt is too complex.",
    { code: "runaway_request" },
  )
}
