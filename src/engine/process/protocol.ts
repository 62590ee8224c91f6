import type { SerializedError } from "../../../adapters/internal/errors.js"
import type { Loss } from "../../../adapters/internal/losses.js"
import type { EmbeddingRequest, InternalRequest } from "../../../adapters/internal/request.js"
import type { EmbeddingResponse, Ranking, StreamChunk } from "../../../adapters/internal/response.js"
import type { TraceEvent } from "../../telemetry/events.js"
import type { ModelCheck } from "../diagnostics.js"
import type { WrittenTokens } from "../generation/written-tokens.js"
import type { Hardware } from "../hardware.js"
import type { LoadedModelInfo, LoadOptions, ModelInfo } from "../model.js"

// The messages between the server and a model's child process.

export interface GenerateParams {
  request: InternalRequest
  caller: string
  strict: boolean
  /** Whether to send trace events, which show the prompt in the inspector. */
  traced?: boolean
  /** What an earlier process had sent of the answer when it was restarted. The answer continues from there. */
  written: WrittenTokens
}

/** The calls that have a single result. */
export interface Methods {
  load(options: LoadOptions): LoadedModelInfo
  /** Evaluates a few tokens, which shows that the GPU works. */
  warmUp(params: null): null
  /** Loads only what `tokenize` and `detokenize` need. */
  loadVocabulary(options: LoadOptions): null
  /** Loads no weights. The context size is the least that the model is likely to get. */
  readInfo(options: LoadOptions): ModelInfo
  /** `folder` holds llama.cpp libraries to try in place of the pulled ones. With "", npm's libraries are used. */
  detectHardware(folder: string | null): Hardware
  checkModel(options: LoadOptions): ModelCheck
  countTokens(request: InternalRequest): number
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

/** `id` names a call. Its replies and its cancellation carry the same id. */
export type ToChild = { id: number } & (
  | MethodCall
  | { method: "generate"; params: GenerateParams }
  | { method: "cancel" }
)

/** A call's first reply carries its losses. */
export type Reply = { losses?: Loss[] } & (
  | { chunks: StreamChunk[]; tokens: WrittenTokens }
  | { result: unknown }
  | { error: SerializedError }
)

export type FromChild = ({ id: number } & (Reply | { trace: TraceEvent })) | { warning: string }
