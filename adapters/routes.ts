import type { Turns } from "./histories/turns.js"
import type { EmbeddingRequest, InternalRequest, RerankRequest } from "./internal/request.js"
import type { EmbeddingResponse, Ranking } from "./internal/response.js"
import type { Resources, Ticket } from "./resources.js"
import type { JsonObject } from "./util/json.js"
import type { WireReply, WireRequest } from "./wire.js"

/** The context window reported to clients that need one, when a provider's model has none configured. */
export const ASSUMED_CONTEXT = 131_072

/** What the listing routes know of a model. */
export interface ModelCard {
  name: string
  /** `local`, or the provider's name. */
  owner: string
  /** Unix time. */
  created: number
  contextSize?: number
  /** Set while the model is in memory here. Without `untilMs` it stays loaded indefinitely. */
  loaded?: { untilMs?: number; vramBytes?: number }
  sizeBytes?: number
  architecture?: string
  capabilities?: ("completion" | "tools" | "thinking" | "vision" | "insert" | "embedding")[]
}

/** The operations that only a model in the embedded engine supports. */
export interface LocalModel {
  /** `special` parses control tokens in the text. `opening` adds the model's BOS token. */
  tokenize(
    text: string,
    options: { special: boolean; opening: boolean },
  ): Promise<{ id: number; piece: string }[]>
  detokenize(tokens: number[]): Promise<string>
  render(request: InternalRequest): Promise<string>
  properties(): Promise<{ contextSize: number; sequences: number; template?: string }>
}

export interface Catalog {
  list(): Promise<ModelCard[]>
  /** Throws a not-found error that lists the known names. Without a name, it is the default model. */
  find(name: string | undefined): Promise<ModelCard>
  /** Loads or unloads a local model. For a provider's model it does nothing. */
  setLoaded(name: string, loaded: boolean): Promise<void>
}

/** One caller's stored records. */
export interface Archive {
  readonly resources: Resources
  readonly turns: Turns
  /** The most that a history may hold: `limits.body_mb`, in bytes. */
  readonly historyBytes: number
}

/** A request to a route that reads or writes the store. An empty body counts as `{}`. */
export interface StoredRequest extends WireRequest {
  /** The path's parameters. */
  params: Record<string, string>
  upload?: FormData | Uint8Array
  /** The address at which the client reached the app, with any prefix that it is mounted under, and no final slash. */
  baseUrl: string
}

/** A protocol's side of one WebSocket. The app serves each of the client's messages as a POST to the same path. */
export interface SocketConversation {
  /** Starts a turn, and returns the body to post for this message. */
  begin(message: unknown): JsonObject
  /** The caller's stored records, together with what only this connection remembers. */
  archive(stored: Archive): Archive
  /** Takes the turn's request with its history filled in. Returns the reply, if it needs no model. */
  recalled(wire: WireRequest): JsonObject | undefined
  /** The message for one SSE event of the reply, if it has one. */
  event(name: string | undefined, data: string): string | undefined
  /** The messages for a reply that was not streamed. */
  reply(body: JsonObject): string[]
  /** The message for a turn that was refused. */
  failure(reply: WireReply, retryAfter?: string): string
  /** The last message on a connection that has reached its time limit. */
  expired(): string
}

/** One endpoint of a protocol. The adapter describes it, and the app does the I/O. */
export type Route = {
  method: "GET" | "POST" | "PATCH" | "DELETE"
  /** A Hono path pattern. */
  path: string
  /** Decides between protocols that share a path. */
  when?(wire: WireRequest): boolean
} & (
  | {
      action: "generate"
      /** Returns the reply if this request can be answered without running a model. */
      shortcut?(catalog: Catalog, wire: WireRequest): Promise<JsonObject | undefined>
    }
  | {
      action: "rerank"
      parse(wire: WireRequest): RerankRequest
      reply(ranking: Ranking, request: RerankRequest, wire: WireRequest): JsonObject
    }
  | { action: "local"; reply(model: LocalModel, wire: WireRequest): Promise<JsonObject> }
  | {
      action: "stored"
      /** Set if the body may be other than JSON: a multipart form, or any bytes. It is then the request's `upload`. */
      upload?: "form" | "bytes"
      /** The ticket that a request shows in place of a key. `reply` must then touch only the ticket's resource. */
      ticket?(wire: WireRequest): Ticket | undefined
      /** A `Response` is for a reply that is not JSON, or that has headers of its own. */
      reply(archive: Archive, wire: StoredRequest, id: string): Promise<JsonObject | Response>
      /** Returns the reply as the text of an SSE stream, if the request asks for one. */
      stream?(reply: JsonObject, wire: WireRequest): string | undefined
    }
  /** `memoryLimit` bounds what the conversation remembers, in characters. */
  | { action: "socket"; converse(memoryLimit: number): SocketConversation }
  /** The body goes untranslated to this path of an OpenAI provider. */
  | { action: "forward"; providerPath: string }
  | { action: "count"; reply(tokens: number): JsonObject }
  | {
      action: "embed"
      parse(wire: WireRequest): EmbeddingRequest
      reply(response: EmbeddingResponse, request: EmbeddingRequest, wire: WireRequest): JsonObject
    }
  | { action: "describe"; reply(catalog: Catalog, wire: WireRequest, name: string): Promise<JsonObject> }
)
