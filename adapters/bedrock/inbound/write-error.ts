import type { ErrorKind, ProxyError } from "../../internal/errors.js"
import type { WireReply } from "../../wire.js"

/** For each kind of error: its exception class in a whole reply, and its event name in a stream. */
const EXCEPTIONS: Record<ErrorKind, [type: string, inStream: string]> = {
  "invalid-request": ["ValidationException", "validationException"],
  "context-overflow": ["ValidationException", "validationException"],
  "too-large": ["ValidationException", "validationException"],
  authentication: ["AccessDeniedException", "validationException"],
  permission: ["AccessDeniedException", "validationException"],
  "not-found": ["ResourceNotFoundException", "validationException"],
  "rate-limit": ["ThrottlingException", "throttlingException"],
  internal: ["InternalServerException", "internalServerException"],
  upstream: ["ModelErrorException", "modelStreamErrorException"],
  timeout: ["ModelTimeoutException", "modelStreamErrorException"],
  unreachable: ["ServiceUnavailableException", "serviceUnavailableException"],
  overloaded: ["ServiceUnavailableException", "serviceUnavailableException"],
}

/** Agents shorten their history when they read these words. */
const TOO_LONG = "Input is too long for requested model"

function wording({ kind, message }: ProxyError): string {
  return kind === "context-overflow" && !message.includes(TOO_LONG) ? `${TOO_LONG}: ${message}` : message
}

export function errorResponse(error: ProxyError): WireReply {
  // The SDKs find an error's class by `__type`.
  const body = { __type: EXCEPTIONS[error.kind][0], message: wording(error) }
  return { status: error.kind === "authentication" ? 403 : error.status, body }
}

export function errorEvent(error: ProxyError): Record<string, { message: string }> {
  return { [EXCEPTIONS[error.kind][1]]: { message: wording(error) } }
}
