import type { LocalModelConfig } from "../../config/schema.js"
import type { ContextParams } from "../llama/fitter.js"
import { CONSTANTS, type Pointer } from "../llama/structs.js"
import type { ContextShape } from "./context-shape.js"
import type { ModelFile } from "./model-file.js"
import { computesOnCpu, type PlacedModel } from "./place-weights.js"

// What llama.cpp is asked for, both in a dry run and for the real contexts.

const KV_TYPES = {
  f16: CONSTANTS.GGML_TYPE_F16,
  q8_0: CONSTANTS.GGML_TYPE_Q8_0,
  q4_0: CONSTANTS.GGML_TYPE_Q4_0,
}
/** The most rows of logits in a batch. A row takes up to a megabyte. */
export const MAX_ROWS = 64
/**
 * With shortlists, llama.cpp calls into JavaScript for each possible row of each sequence whenever it builds a graph.
 * So there are fewer.
 */
const SHORTLISTED_ROWS_PER_SEQUENCE = 32
const DRAFT_BATCH_SIZE = 512
/** A GPU computes a few more rows of logits in less time than another pass of the draft layers takes. */
const DRAFT_ROWS_ON_GPU = 8
/** llama.cpp rounds a KV cache up to a multiple of this. */
const CACHE_PADDING = 256
/** An encoder's input is evaluated in one batch, whose working memory grows with the square of the input's length. */
const LARGEST_INPUT = 8192
/**
 * A generative model embeds in small batches: each token gets a row of logits, and the memory plan has room for only
 * this many.
 */
const EMBEDDING_BATCH_SIZE = 64

type GeneratorParams = ContextParams &
  Required<Pick<ContextParams, "n_seq_max" | "n_outputs_max" | "n_outputs_max_per_seq">>

/**
 * llama.cpp splits these models' batches even if the entries are equally long, so nothing may rely on a batch being one
 * pass.
 */
function splitsBatches({ native, file }: PlacedModel): boolean {
  return native.isRecurrent || file.architecture.startsWith("deepseek4")
}

export function shortlistsOnGpu(model: PlacedModel): boolean {
  return !computesOnCpu(model) && !splitsBatches(model)
}

export function wantsSnapshots(model: PlacedModel, { draft }: LocalModelConfig): boolean {
  return model.native.isHybrid && draft !== false && !splitsBatches(model) && model.file.keepsSnapshots
}

export function contextParams(
  { capacity, sequences, snapshots, batchSize }: ContextShape,
  { kv_type = "f16" }: LocalModelConfig,
  shortlists: boolean,
): GeneratorParams {
  return {
    n_ctx: Math.ceil(capacity / CACHE_PADDING) * CACHE_PADDING,
    n_seq_max: sequences,
    kv_unified: true,
    type_k: KV_TYPES[kv_type],
    type_v: KV_TYPES[kv_type],
    n_batch: batchSize,
    n_rs_seq: snapshots,
    n_outputs_max: MAX_ROWS,
    n_outputs_max_per_seq: shortlists ? SHORTLISTED_ROWS_PER_SEQUENCE : MAX_ROWS,
  }
}

/**
 * The parameters of the draft layers' context, given the model's `own`. With `severalRows`, one pass gives logits for
 * several positions.
 */
export function draftContextParams(
  own: GeneratorParams,
  context: Pointer<"llama_context">,
  severalRows: boolean,
): GeneratorParams {
  const rows = severalRows ? DRAFT_ROWS_ON_GPU : 1
  return {
    ...own,
    ctx_type: CONSTANTS.LLAMA_CONTEXT_TYPE_MTP,
    ctx_other: context,
    n_batch: DRAFT_BATCH_SIZE,
    n_rs_seq: 0,
    n_outputs_max: Math.max(own.n_seq_max, rows),
    n_outputs_max_per_seq: rows,
  }
}

/** The longest input of an embedding or a reranking. */
export function encoderWindow(file: ModelFile, configured: number | undefined): number {
  return Math.min(file.trainedContext ?? LARGEST_INPUT, configured ?? (file.isEncoder ? LARGEST_INPUT : 2048))
}

/** A context that pools a whole input into one vector, or into one score. */
export function encoderParams(file: ModelFile, window: number): ContextParams {
  const pooling = file.isReranker && { pooling_type: CONSTANTS.LLAMA_POOLING_TYPE_RANK }
  const batchSize = file.isEncoder ? window : Math.min(window, EMBEDDING_BATCH_SIZE)
  return { n_ctx: window, n_batch: batchSize, embeddings: true, ...pooling }
}
