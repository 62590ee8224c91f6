import { type ErrorKind, ProxyError } from "../internal/errors.js"
import { secondsIn } from "../util/duration.js"
import { asList, isObject, type JsonObject, lookup, stringsUnder } from "../util/json.js"
import { overflowNumbers, saysOverflow } from "./overflow.js"

const KIND_BY_STATUS: Record<number, ErrorKind> = {
  401: "authentication",
  403: "permission",
  404: "not-found",
  408: "timeout",
  413: "too-large",
  429: "rate-limit",
  503: "overloaded",
  504: "timeout",
  529: "overloaded",
}

/** For errors inside an HTTP 200 reply, which have a name but no status. */
const STATUS_BY_NAME: Record<string, number> = {
  invalid_request_error: 400,
  invalid_prompt: 400,
  authentication_error: 401,
  permission_error: 403,
  not_found_error: 404,
  rate_limit_error: 429,
  rate_limit_exceeded: 429,
  insufficient_quota: 429,
  overloaded_error: 503,
  server_is_overloaded: 503,
  timeout_error: 504,
}

const MESSAGE_LIMIT = 2000

function text(value: unknown): string | undefined {
  return typeof value === "string" && value !== "" ? value : undefined
}

function httpStatus(value: unknown): number | undefined {
  const status = Number(value)
  return Number.isInteger(status) && status >= 400 && status <= 599 ? status : undefined
}

function describe(body: unknown, error: JsonObject): string | undefined {
  if (typeof body === "string") return text(/<title>([^<]*)/i.exec(body)?.[1]?.trim() ?? body.trim())
  const message = text(error.message) ?? text(error.error) ?? text(error.detail)
  // OpenRouter puts the message of the provider behind it in `metadata.raw`.
  const cause = isObject(error.metadata) ? text(error.metadata.raw) : undefined
  if (message && cause) return `${message}: ${cause}`
  return message ?? JSON.stringify(error.detail ?? body)
}

/** A wait that the body names, in whole seconds: Google's `RetryInfo`, or OpenAI's and Groq's "try again in 1m2.5s". */
function askedWait(error: JsonObject, message: string): string | undefined {
  const [delay] = stringsUnder(error.details, "retryDelay")
  const duration = delay ?? /(?:try again|retry) in ((?:[\d.]+(?:ms|[hms]))+)/i.exec(message)?.[1] ?? ""
  const seconds = secondsIn(duration.slice(0, 40))
  return seconds > 0 ? String(Math.ceil(seconds)) : undefined
}

/**
 * Reads any provider's error. One reader serves them all, because servers of one protocol use the error
 * shapes of the others. `status` is absent for an error that arrived inside an HTTP 200 reply.
 */
export function readProviderError(body: unknown, status?: number): ProxyError {
  const outer = asList(body).find(isObject) ?? {}
  const error = isObject(outer.error) ? outer.error : outer
  // Anthropic puts its codes in `details`.
  const code = text(error.code) ?? stringsUnder(error.details, "error_code")[0]
  const type = text(error.type)
  const message = describe(body, error)?.slice(0, MESSAGE_LIMIT) ?? `The provider answered HTTP ${status}`
  const known =
    httpStatus(status) ??
    httpStatus(error.status_code) ??
    httpStatus(error.code) ??
    lookup(STATUS_BY_NAME, code) ??
    lookup(STATUS_BY_NAME, type) ??
    502
  // Rate limit messages mention tokens and maximums too, and must stay retryable.
  if (known !== 429 && saysOverflow(`${code} ${type} ${message}`)) {
    return new ProxyError("context-overflow", message, { tokens: overflowNumbers(message) })
  }
  const kind = KIND_BY_STATUS[known] ?? (known < 500 ? "invalid-request" : "upstream")
  return new ProxyError(kind, message, {
    status: kind === "overloaded" ? undefined : known,
    param: text(error.param),
    code,
    retryAfter: askedWait(error, message),
  })
}
