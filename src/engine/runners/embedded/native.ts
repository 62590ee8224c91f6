import type { Llama, LlamaContext, LlamaModel, Token } from "node-llama-cpp"
import { invalid } from "../../../../adapters/internal/errors.js"
import type { Render } from "../../prompt/template.js"
import type { GrammarState } from "../sampling.js"

// Every use of node-llama-cpp's private members is in this file, which is why its version is pinned.
// Its public API does not serve here. Its sequences decide for themselves what goes in a batch, copy their
// whole token list at each step, sort the whole vocabulary unless top-k is set, and cannot combine a grammar
// with log probabilities.

export interface NativeCheckpoint {
  init(context: NativeContext, sequence: number): Promise<void>
  dispose(): void
}

/** A member that is present is applied, even if it is `undefined`. */
export interface SamplerConfig {
  temperature?: number
  topK?: number
  topP?: number
  minP?: number
  seed?: number
  repeatPenalty?: number
  repeatPenaltyMaxTokens?: number
  repeatPenaltyTokens?: Uint32Array
  repeatPenaltyPresencePenalty?: number
  repeatPenaltyFrequencyPenalty?: number
  xtcProbability?: number
  xtcThreshold?: number
  tokenBiasKeys?: Uint32Array
  tokenBiasValues?: Float32Array
  grammarEvaluationState?: GrammarState
}

export interface NativeSampler {
  applyConfig(config: SamplerConfig): void
  dispose(): void
}

export type LogitFilter = [
  tokens: number[],
  highest: boolean,
  lowest: boolean,
  selected: boolean,
  top: number,
]

export interface NativeContext {
  initBatch(size: number): void
  /** Returns the batch's row of logits for each index asked for. */
  addToBatch(sequence: number, position: number, tokens: Uint32Array, logitIndexes: Uint32Array): Uint32Array
  decodeBatch(): Promise<void>
  /** -1 if no token is possible. */
  sampleToken(row: number, sampler: NativeSampler): Promise<number>
  /** The logits come as token, logit, token, logit. The weight is the sum of exp(logit - highest). */
  sampleToken(
    row: number,
    sampler: NativeSampler,
    probabilities: false,
    confidence: false,
    logits: LogitFilter | false,
    weight: boolean,
  ): Promise<[token: number, unknown, unknown, logits?: number[], weight?: number]>
  disposeSequence(sequence: number): void
  /** An `end` of -1 means all the rest. */
  removeTokenCellsFromSequence(sequence: number, start: number, end: number): boolean
  shiftSequenceTokenCells(sequence: number, start: number, end: number, delta: number): void
  getSequenceKvCacheMinPosition(sequence: number): number
  restoreCheckpoint(checkpoint: NativeCheckpoint, lastPosition: number, sequence: number): Promise<boolean>
  /** The copy is only queued. The next batch carries it out, from what the source then holds. */
  copySequenceStateFromOtherSequence(target: number, source: number): Promise<number>
  saveSequenceStateToFile(path: string, sequence: number, tokens: Uint32Array): Promise<number>
  loadSequenceStateFromFile(path: string, sequence: number, maxTokens: number): Promise<Uint32Array>
  getEmbedding(inputTokens: number): Float64Array
}

interface Bindings {
  AddonSampler: {
    new (model: unknown): NativeSampler
    acceptGrammarEvaluationStateToken(grammar: GrammarState, token: number): void
    canBeNextTokenForGrammarEvaluationState(grammar: GrammarState, token: number): boolean
  }
  AddonContextSequenceCheckpoint: new () => NativeCheckpoint
  AddonGrammar: new (source: string, options: { addonExports: Bindings; rootRuleName: string }) => unknown
  AddonGrammarEvaluationState: new (model: unknown, grammar: unknown) => GrammarState
  AddonJinjaRenderer: new (source: string) => { render: Render }
}

function bindings(llama: Llama): Bindings {
  return (llama as unknown as { _bindings: Bindings })._bindings
}

function nativeModel(model: LlamaModel): unknown {
  return (model as unknown as { _model: unknown })._model
}

export function nativeContext(context: LlamaContext): NativeContext {
  return (context as unknown as { _ctx: NativeContext })._ctx
}

export function createSampler(model: LlamaModel): NativeSampler {
  return new (bindings(model.llama).AddonSampler)(nativeModel(model))
}

export function createCheckpoint(model: LlamaModel): NativeCheckpoint {
  return new (bindings(model.llama).AddonContextSequenceCheckpoint)()
}

/** A grammar comes from the request, so one that llama.cpp refuses is the client's error, and no fallback's business. */
export function startGrammar(model: LlamaModel, gbnf: string): GrammarState {
  const addonExports = bindings(model.llama)
  try {
    const grammar = new addonExports.AddonGrammar(gbnf, { addonExports, rootRuleName: "root" })
    return new addonExports.AddonGrammarEvaluationState(nativeModel(model), grammar)
  } catch {
    throw invalid("grammar", "llama.cpp refuses it, as it does a rule that starts with itself")
  }
}

export function grammarAllows(model: LlamaModel, grammar: GrammarState, token: number): boolean {
  return bindings(model.llama).AddonSampler.canBeNextTokenForGrammarEvaluationState(grammar, token)
}

export function advanceGrammar(model: LlamaModel, grammar: GrammarState, token: number): void {
  if (model.isEogToken(token as Token)) return
  bindings(model.llama).AddonSampler.acceptGrammarEvaluationStateToken(grammar, token)
}

export function compileNativeTemplate(llama: Llama, source: string): Render {
  const renderer = new (bindings(llama).AddonJinjaRenderer)(source)
  return (variables) => renderer.render(variables)
}

/** A context that pools a whole input into one vector, or into one score. */
export function createPoolingContext(
  model: LlamaModel,
  size: number,
  threads: number,
  ranking: boolean,
): Promise<LlamaContext> {
  const options = { contextSize: size, batchSize: size, threads, _embeddings: true, _ranking: ranking }
  return model.createContext(options)
}
