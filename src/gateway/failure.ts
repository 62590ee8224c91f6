import type { ErrorKind, ProxyError } from "../../adapters/internal/errors.js"
import { isLostContext } from "../../adapters/internal/losses.js"
import type { Failure } from "../config/schema.js"

/** The kinds that are missing are the caller's own mistakes, or the configuration's. */
const FAILURE_BY_KIND: Partial<Record<ErrorKind, Failure>> = {
  unreachable: "unreachable",
  timeout: "timeout",
  "rate-limit": "rate-limit",
  internal: "server-error",
  upstream: "server-error",
  overloaded: "server-error",
  "context-overflow": "overflow",
}

/** What `fallback_on` calls an error, or `undefined` if it is neither retried nor sent to a fallback. */
export function failureOf(error: ProxyError): Failure | undefined {
  const { kind, details } = error
  if (isLostContext(error)) return "lost-context"
  if (details.failure === "none") return undefined
  return details.failure ?? FAILURE_BY_KIND[kind]
}
