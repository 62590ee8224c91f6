import type { Losses } from "../adapters/internal/losses.js"
import type { EmbeddingRequest, InternalRequest, RerankRequest } from "../adapters/internal/request.js"
import type { EmbeddingResponse, Ranking, StreamChunk } from "../adapters/internal/response.js"
import type { LocalModel, ModelCard } from "../adapters/routes.js"
import type { Caller } from "./caller.js"
import type { Price } from "./price.js"
import type { Emit } from "./telemetry/events.js"

/** What travels with a request through the gateway to a backend. */
export interface RequestContext {
  readonly id: string
  readonly caller: Caller
  /** Fires when the client hangs up, or the server shuts down. */
  readonly signal: AbortSignal
  readonly losses: Losses
  /** If this is set, a backend calls `losses.assertFaithful()` before it does any work. */
  readonly strict: boolean
  /** A fallback would take the request, so a local model with no free sequence refuses it and does not queue it. */
  readonly failIfBusy?: boolean
  /** Whether anyone listens to `trace` events. Without that, a backend need not make them. */
  readonly traced?: boolean
  /** A number that all turns of a conversation share. It chooses one of a provider's keys. */
  readonly conversation?: () => number
  readonly emit: Emit
}

export interface EncodedBody {
  contentType: string
  body: Uint8Array | string
}

/** A request that goes to a provider untranslated. */
export interface ForwardedRequest {
  path: string
  /** Writes the body with the provider's name for the model. */
  encode(model: string): Promise<EncodedBody>
}

export interface ForwardedReply {
  contentType: string
  /** The provider's connection stays open until this has been read, or its reader has left. */
  body: AsyncIterable<Uint8Array>
}

/** A model that this machine has loaded, or can load. */
export interface LocalModelStatus {
  state: "loaded" | "loading" | "unloaded"
  device?: string
  memoryBytes?: number
  running: number
  queued: number
  cacheBytes?: number
}

/** One model that can answer: in the embedded engine, or at a provider. */
export interface Backend {
  /** Its name in `x-dragoman-backend` and the log. */
  readonly name: string
  /** The protocol that its provider speaks. */
  readonly protocol?: string
  /** Whether it runs on the user's own machine. */
  readonly isLocal?: boolean
  /** What the catalogue says that it costs. Absent if that is unknown. */
  readonly price?: Price
  /** The most tokens that it can write in one answer, if that is known. */
  readonly maxOutput?: number
  /** Whether its provider compacts a conversation itself, for clients of its own protocol. */
  readonly compacts?: boolean
  /** How many times a transient error is retried. */
  readonly retries?: number
  /** In a pool: one backend for each member, in the order in which this conversation should try them. */
  members?(conversation: () => number): Backend[]
  generate(request: InternalRequest, context: RequestContext): AsyncIterable<StreamChunk[]>
  countTokens(request: InternalRequest, context: RequestContext): Promise<number>
  embed(request: EmbeddingRequest, context: RequestContext): Promise<EmbeddingResponse>
  rerank?(request: RerankRequest, context: RequestContext): Promise<Ranking>
  /** Only providers' models have this. */
  forward?(request: ForwardedRequest, context: RequestContext): Promise<ForwardedReply>
  /** Only local models have these three. */
  local?(context: RequestContext): LocalModel
  status?(): Promise<LocalModelStatus>
  setLoaded?(loaded: boolean): Promise<void>
  /** With `thorough` it may take a moment, for example to read a model file's header. A listing does without that. */
  describe(thorough: boolean): Promise<Omit<ModelCard, "name">>
}

/** Whether a chunk is part of the answer. Until one is, a request can still go to another backend. */
export function isContent({ type }: StreamChunk): boolean {
  return type !== "start" && type !== "annotation"
}
