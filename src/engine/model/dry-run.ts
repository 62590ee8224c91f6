import { stat } from "node:fs/promises"
import { MAX_CHECKPOINTS } from "../cache/slot.js"
import { type Breakdown, blankVocabulary, type ContextParams, type Fitter } from "../llama/fitter.js"
import { Model, type ModelParams } from "../llama/model.js"
import { lastGpu, type Placement, placementParams } from "../llama/placement.js"
import { CONSTANTS } from "../llama/structs.js"
import type { LoadOptions } from "../model.js"
import {
  contextParams,
  draftContextParams,
  encoderParams,
  MAX_ROWS,
  shortlistsOnGpu,
} from "./context-params.js"
import { BASE_BATCH, type ContextShape } from "./context-shape.js"
import { type DraftModel, loadDraftModel, usesOwnDraftLayers } from "./draft-model.js"
import type { ModelFile } from "./model-file.js"

/** A projector's working memory. Qwen's reserves for 2,116 tokens as it loads, and grows to 480 MiB for 4,096. */
const PROJECTOR_WORKING_BYTES = 512 * 2 ** 20
/**
 * Even a dry run's context takes some real memory per token, so a larger KV cache is extrapolated from one of this
 * size.
 */
const LARGEST_DRY_CACHE = 2 ** 20

/** Something that takes memory. Without `gpu`, the index of one, it takes main memory. */
export interface Allocation {
  gpu?: number
  bytes: number
  /** `model` and `context` are the two that llama.cpp's fitter counts. */
  use: "model" | "context" | "draft weights" | "other"
}

export function totalOf(allocations: readonly Allocation[]): number {
  return allocations.reduce((sum, { bytes }) => sum + bytes, 0)
}

function dryParams({ architecture, vocabularySize }: ModelFile): ModelParams {
  const vocabulary = vocabularySize ? blankVocabulary(architecture, vocabularySize) : {}
  return { no_alloc: true, load_mode: CONSTANTS.LLAMA_LOAD_MODE_NONE, ...vocabulary }
}

/** Adds the parameters that `Context` sets itself and that affect memory. */
function asCreated(params: ContextParams): ContextParams {
  const n_ctx = Math.min(params.n_ctx ?? 0, LARGEST_DRY_CACHE)
  return { ...params, n_ctx, n_ubatch: params.n_batch, swa_full: false }
}

/**
 * A model and its draft layers, loaded in llama.cpp without allocating weights, to measure the memory of a context
 * shape.
 */
export class DryRun {
  #draft?: DraftModel
  #projectorBytes = 0
  #checkpointBytes = 0
  readonly #measured = new Map<string, Allocation[]>()

  private constructor(
    private readonly fitter: Fitter,
    readonly file: ModelFile,
    readonly native: Model,
    readonly placement: Placement,
    private readonly options: LoadOptions,
  ) {}

  static async load(
    fitter: Fitter,
    file: ModelFile,
    placement: Placement,
    options: LoadOptions,
  ): Promise<DryRun> {
    const { c, mtmdFolder } = file.runtime
    const native = await Model.load(c, file.path, {
      ...modelParams(file, options),
      ...placementParams(placement),
    })
    const run = new DryRun(fitter, file, native, placement, options)
    if (file.isEncoder) return run
    run.#draft = await loadDraftModel(run, options, dryParams)
    if (options.projector && mtmdFolder)
      run.#projectorBytes = (await stat(options.projector)).size + PROJECTOR_WORKING_BYTES
    if (native.isHybrid || native.isRecurrent || native.slidingWindow > 0)
      run.#checkpointBytes = (await run.#cacheBytes(2)) - (await run.#cacheBytes(1))
    return run
  }

  /** Frees this dry run, and makes one with another placement of the weights. */
  moveTo(placement: Placement): Promise<DryRun> {
    this.free()
    return DryRun.load(this.fitter, this.file, placement, this.options)
  }

  free(): void {
    for (const model of new Set([this.#draft?.native ?? this.native, this.native]))
      this.fitter.freeModel(model)
  }

  /** All that the model would take, with contexts of this shape. */
  async measure(shape: ContextShape): Promise<Allocation[]> {
    const { contextSize: _, ...relevant } = shape
    const key = JSON.stringify(relevant)
    const allocations = this.#measured.get(key) ?? [...(await this.#contexts(shape)), ...this.#others(shape)]
    this.#measured.set(key, allocations)
    return allocations
  }

  /** Has llama.cpp's fitter place the weights, so that they and this shape leave a margin of each GPU. */
  fit(shape: ContextShape, margins: number[]): Promise<Placement | undefined> {
    const { file } = this
    const model = modelParams(file, this.options)
    // The fitter miscounts a file's layers if it skips the draft layers, and would leave the first on the CPU.
    model.load_mtp ||= file.isMixture && file.hasDraftLayers
    return this.fitter.fit(file.path, { model, context: asCreated(this.#params(shape)) }, margins)
  }

  #params(shape: ContextShape): ContextParams {
    if (this.file.isEncoder) return encoderParams(this.file, shape.contextSize)
    return contextParams(shape, this.options.config, shortlistsOnGpu(this))
  }

  /**
   * The bytes of the KV cache and recurrent states for this many sequences. The difference for one more is the size of
   * a checkpoint.
   */
  #cacheBytes(sequences: number): Promise<number> {
    const capacity = 3 * (this.native.slidingWindow + BASE_BATCH)
    const shape = { contextSize: capacity, capacity, sequences, snapshots: 0, batchSize: BASE_BATCH }
    return this.fitter.withContext(this.native, asCreated(this.#params(shape)), (context) => {
      const { gpus, ram } = this.fitter.breakdown(context)
      return [...gpus, ...ram].reduce((sum, row) => sum + row.context, 0)
    })
  }

  #contexts(shape: ContextShape): Promise<Allocation[]> {
    const { fitter, native } = this
    const draft = this.#draft
    const scale = Math.max(1, shape.capacity / LARGEST_DRY_CACHE)
    function allocationsOf(
      { gpus, ram }: ReturnType<Fitter["breakdown"]>,
      weights: Allocation["use"] | undefined,
      rest: Allocation["use"],
    ): Allocation[] {
      const ofRow = ({ model, context, compute }: Breakdown, gpu?: number): Allocation[] => [
        ...(weights ? [{ gpu, bytes: model, use: weights }] : []),
        { gpu, bytes: Math.round(scale * (context + compute)), use: rest },
      ]
      return [...gpus.flatMap(ofRow), ...ram.flatMap((row) => ofRow(row))]
    }
    return fitter.withContext(native, asCreated(this.#params(shape)), async (context) => {
      const own = allocationsOf(fitter.breakdown(context), "model", "context")
      if (!draft) return own
      const shortlists = shortlistsOnGpu(this)
      const params = contextParams(shape, this.options.config, shortlists)
      const draftParams = asCreated(draftContextParams(params, context, shortlists && !draft.sharesCache))
      const drafting = await fitter.withContext(draft.native, draftParams, (other) => fitter.breakdown(other))
      return [
        ...own,
        ...allocationsOf(drafting, draft.native === native ? undefined : "draft weights", "other"),
      ]
    })
  }

  /** What llama.cpp's breakdown leaves out. */
  #others({ sequences }: ContextShape): Allocation[] {
    if (this.file.isEncoder) return []
    const { native, placement } = this
    const logits = MAX_ROWS * native.tokenizer.size * Float32Array.BYTES_PER_ELEMENT
    const shortlists = shortlistsOnGpu(this)
    const [first, last] = placement.gpuLayers > 0 ? [0, lastGpu(placement)] : []
    const others = [
      { gpu: first, bytes: this.#projectorBytes },
      { bytes: sequences * MAX_CHECKPOINTS * this.#checkpointBytes },
      // For shortlists, llama.cpp keeps room for four copies of the logits, and the last GPU has a padded one.
      { bytes: (shortlists ? 4 : 1) * logits },
      { gpu: last, bytes: shortlists ? logits : 0 },
    ]
    return others.map((other) => ({ ...other, use: "other" }))
  }
}

function modelParams(file: ModelFile, { config }: LoadOptions): ModelParams {
  return { ...dryParams(file), load_mtp: usesOwnDraftLayers(file, config) }
}
