import type { ProxyError } from "../../adapters/internal/errors.js"
import type { InternalRequest } from "../../adapters/internal/request.js"
import type { StreamChunk, Usage } from "../../adapters/internal/response.js"
import type { Caller } from "../caller.js"

/** The text on both sides of the place where a prompt differs from the nearest cached one. */
export interface Divergence {
  before: string
  was: string
  now: string
}

/** What a backend was given. It holds users' text, so only the inspector reads it. */
export interface TraceEvent {
  type: "trace"
  /** A provider's request, or the engine's rendered prompt. */
  sent?: { kind: "request" | "prompt"; path?: string; text: string }
  divergence?: Divergence
}

/** A try that failed, and what the gateway did next. */
export interface FailedAttempt {
  backend: string
  error: ProxyError
  next: { action: "retry"; waitMs: number } | { action: "fallback"; to: string; leavesMachine: boolean }
}

/** Everything that happens to a request, in the usual order. Each request has one `start` and one `end`. */
export type RequestEvent =
  | { type: "start" }
  | { type: "identified"; caller: Caller }
  | { type: "body"; text: string }
  | { type: "parsed"; request: InternalRequest }
  /** The request holds some of its key's tokens until it ends. */
  | { type: "reserved" }
  /** `model` is the name in the configuration. */
  | { type: "attempt"; backend: string; model: string }
  | TraceEvent
  | { type: "attempt-failed"; attempt: FailedAttempt }
  /** Chunks on their way to the client. */
  | { type: "chunks"; chunks: readonly StreamChunk[] }
  /** For a request that has no chunks, such as embeddings: first an estimate, and then the backend's count. */
  | { type: "usage"; usage: Usage; estimated?: boolean }
  | { type: "not-stored"; reason: string }
  /**
   * The status is 499 if the client hung up. A stream that fails after its headers has its error's status.
   * With `relayed`, a machine is still answering through the tunnel, and its usage is settled there.
   */
  | { type: "end"; status: number; error?: ProxyError; relayed?: boolean }

export type Emit = (event: RequestEvent) => void
