const STATUS = {
  "invalid-request": 400,
  "context-overflow": 400,
  authentication: 401,
  permission: 403,
  "not-found": 404,
  "too-large": 413,
  "rate-limit": 429,
  internal: 500,
  upstream: 502,
  unreachable: 502,
  overloaded: 503,
  timeout: 504,
} as const

export type ErrorKind = keyof typeof STATUS

export interface ErrorDetails {
  /** Replaces the kind's usual status, to keep a provider's own. */
  status?: number
  /** The request field at fault. */
  param?: string
  code?: string
  retryAfter?: string
  /** @internal The wait before a retry in milliseconds, where the provider gave it that exactly. */
  retryAfterMs?: number
  /**
   * @internal The name of this failure in `fallback_on`, where the kind does not determine it.
   * With `none` it is neither retried nor sent to a fallback.
   */
  failure?: "busy" | "unreachable" | "none"
  /** @internal The name of the provider's key or token that was refused, if there is another to try at once. */
  refusedKey?: string
  /** @internal Set for a bug of ours. It goes to the log, and never to a client. */
  stack?: string
  /** @internal The provider's error as it sent it, without the key. It holds details that the message leaves out. */
  providerBody?: string
  /** For a context overflow: the prompt's length and the model's window, in tokens. */
  tokens?: { prompt: number; limit: number }
}

/** Every failure that a client can see. Each adapter writes it in its own protocol's error format. */
export class ProxyError extends Error {
  readonly status: number

  constructor(
    readonly kind: ErrorKind,
    message: string,
    readonly details: ErrorDetails = {},
  ) {
    super(message)
    this.status = details.status ?? STATUS[kind]
  }
}

/** A `ProxyError` as plain data, to send to another process. */
export type SerializedError = Pick<ProxyError, "kind" | "message" | "details">

export function serializeError({ kind, message, details }: ProxyError): SerializedError {
  return { kind, message, details: { ...details, providerBody: undefined } }
}

export function deserializeError({ kind, message, details }: SerializedError): ProxyError {
  return new ProxyError(kind, message, details)
}

export function invalid(param: string, reason: string): ProxyError {
  return new ProxyError("invalid-request", `${param}: ${reason}`, { param })
}

export function contextOverflow(prompt: number, limit: number): ProxyError {
  return new ProxyError("context-overflow", `prompt is too long: ${prompt} tokens > ${limit} maximum`, {
    tokens: { prompt, limit },
  })
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}

/** Anything thrown that is not a `ProxyError` is a bug of ours. It is not retried, since that would hide it. */
export function toProxyError(error: unknown): ProxyError {
  if (error instanceof ProxyError) return error
  const stack = (error instanceof Error && error.stack) || messageOf(error)
  return new ProxyError("internal", messageOf(error), { failure: "none", stack })
}
