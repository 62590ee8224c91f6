import type { ProxyError } from "../adapters/internal/errors.js"
import type { Losses } from "../adapters/internal/losses.js"
import type { EmbeddingRequest, InternalRequest, RerankRequest } from "../adapters/internal/request.js"
import type { EmbeddingResponse, Ranking, StreamChunk } from "../adapters/internal/response.js"
import type { LocalModel, ModelCard } from "../adapters/routes.js"
import type { JsonObject } from "../adapters/util/json.js"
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
  /** Fields for the JSON that a provider is sent, which no client, setting or learnt quirk can change. */
  readonly forcedFields?: JsonObject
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
  state: "loaded" | "loading" | "unloaded" | "downloading" | "unavailable"
  /** How far its download is, or why it is unavailable. */
  detail?: string
  device?: string
  memoryBytes?: number
  running: number
  queued: number
  cacheBytes?: number
}

/** A backend that will send a refused request in another form, and the field that it changes. */
export interface Repair<Repaired extends Backend = Backend> {
  backend: Repaired
  field: string
}

/** One model that can answer: in the embedded engine, behind a command, or at a provider. */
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
  /** After `error`, if the provider named something in the request that can be changed. */
  repaired?(error: ProxyError, request: InternalRequest, context: RequestContext): Repair | undefined
  /** The engine's models lack this. */
  forward?(request: ForwardedRequest, context: RequestContext): Promise<ForwardedReply>
  /** Only the engine's models have this. */
  local?(context: RequestContext): LocalModel
  /** Only local models have these two. */
  status?(): Promise<LocalModelStatus>
  setLoaded?(loaded: boolean): Promise<void>
  /** With `thorough` it may take a moment, for example to read a model file's header. A listing does without that. */
  describe(thorough: boolean): Promise<Omit<ModelCard, "name">>
}

/** A model that takes this machine's memory while it is loaded. */
export interface LocalBackend extends Backend {
  status(): Promise<LocalModelStatus>
  setLoaded(loaded: boolean): Promise<void>
}

/** Whether a chunk is part of the answer. Until one is, a request can still go to another backend. */
export function isContent({ type }: StreamChunk): boolean {
  return type !== "start" && type !== "annotation"
}
