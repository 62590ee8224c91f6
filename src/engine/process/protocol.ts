import type { SentError } from "../../../adapters/internal/errors.js"
import type { Loss } from "../../../adapters/internal/losses.js"
import type { EmbeddingRequest, InternalRequest } from "../../../adapters/internal/request.js"
import type { EmbeddingResponse, Ranking, StreamChunk } from "../../../adapters/internal/response.js"
import type { ModelCard } from "../../../adapters/routes.js"
import type { LocalModelConfig } from "../../config/schema.js"
import type { CallFormatName } from "../../output/formats.js"
import type { TraceEvent } from "../../telemetry/events.js"
import type { CacheSettings } from "../cache/files.js"

// What the server and a model's child process say to each other.

export interface LoadOptions {
  path: string
  /** Of all its shards. */
  bytes: number
  config: LocalModelConfig
  /** Absent when the disk cache is off. */
  cache?: CacheSettings
}

export type Outline = Required<Pick<ModelCard, "contextSize" | "architecture" | "capabilities">>

export interface ModelFacts extends Outline {
  device: string
  sequences: number
  /** The tool-call format in use, or "generic" where the template has none. */
  toolFormat?: string
  template?: string
  /** The main memory that its weights and contexts take. */
  ramBytes?: number
  /** On a GPU: all the video memory, and how much of it this model took. */
  vram?: { total: number; used: number }
}

export interface Hardware {
  /** Of llama.cpp. */
  release: string
  /** `memory` is what it has of its own or, on a Mac, its share of the main memory. */
  gpu?: { kind: string; names: string[]; memory: number; unified: boolean }
  /** The kinds of GPU whose drivers are here. */
  drivers: string[]
}

export type TemplateVerdict =
  | { kind: "encoder" }
  | { kind: "broken"; reason: string }
  | { kind: "usable"; own: boolean; toolFormat?: CallFormatName }

export interface Assessment {
  /** The weights, and the fewest contexts of `contextSize` that the configuration allows. */
  bytes: number
  contextSize: number
  trainedContext?: number
  template: TemplateVerdict
}

export interface GenerateParams {
  request: InternalRequest
  caller: string
  strict: boolean
  /** Whether the inspector wants to see the prompt. */
  watched?: boolean
}

/** The calls that have one answer, as the child implements them. */
export interface Methods {
  load(options: LoadOptions): ModelFacts
  /** What can be told without loading the weights. The window is the least that it is likely to get. */
  inspect(options: LoadOptions): Outline
  survey(params: null): Hardware
  assess(options: LoadOptions): Assessment
  count(request: InternalRequest): number
  render(request: InternalRequest): string
  tokenize(params: { text: string; special: boolean; opening: boolean }): { id: number; piece: string }[]
  detokenize(tokens: number[]): string
  embed(request: EmbeddingRequest): EmbeddingResponse
  rerank(params: { query: string; documents: string[] }): Ranking
  close(params: null): null
}

export type MethodCall = {
  [Name in keyof Methods]: { method: Name; params: Parameters<Methods[Name]>[0] }
}[keyof Methods]

export type ToChild = { id: number } & (
  | MethodCall
  | { method: "generate"; params: GenerateParams }
  | { method: "cancel" }
)

export type Reply = { losses?: Loss[] } & (
  | { chunks: StreamChunk[] }
  | { result: unknown }
  | { error: SentError }
)

export type FromChild = ({ id: number } & (Reply | { trace: TraceEvent })) | { warning: string }
