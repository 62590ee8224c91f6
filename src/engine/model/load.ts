import { Model } from "../llama/model.js"
import { ON_CPU, placementParams } from "../llama/placement.js"
import { startRuntime } from "../llama/runtime.js"
import { CONSTANTS } from "../llama/structs.js"
import { availableMemory } from "../memory.js"
import type { LoadOptions } from "../model.js"
import { usesOwnDraftLayers } from "./draft-model.js"
import { ModelFile } from "./model-file.js"
import type { PlacedModel } from "./place-weights.js"
import type { MemoryPlan } from "./plan-memory.js"
import { EmbeddedVocabulary } from "./vocabulary.js"

/** A model that needs at most this share of the free main memory is read into it, and not mapped. */
const UNMAPPED_SHARE = 0.25

export interface LoadedModel extends PlacedModel {
  vocabulary: EmbeddedVocabulary
}

export async function loadWithoutWeights({ path }: LoadOptions): Promise<LoadedModel> {
  const runtime = await startRuntime()
  const [file, native] = await Promise.all([
    ModelFile.read(runtime, path),
    Model.load(runtime.c, path, { vocab_only: true, n_gpu_layers: 0 }),
  ])
  return { file, native, vocabulary: new EmbeddedVocabulary(native.tokenizer), placement: ON_CPU }
}

export async function loadWeights(
  file: ModelFile,
  { bytes, config }: LoadOptions,
  { placement, exceedsRam }: MemoryPlan,
): Promise<LoadedModel> {
  // A mapped file gets no huge pages, so on Linux a model that fits with ease is read in instead.
  const isReadIn =
    placement.gpuLayers === 0 && process.platform === "linux" && bytes <= availableMemory() * UNMAPPED_SHARE
  const native = await Model.load(file.runtime.c, file.path, {
    ...placementParams(placement),
    load_mode: isReadIn ? CONSTANTS.LLAMA_LOAD_MODE_NONE : CONSTANTS.LLAMA_LOAD_MODE_MMAP,
    load_mtp: usesOwnDraftLayers(file, config),
    // Weights that are repacked for the CPU are copies, which the system cannot drop and read again.
    use_extra_bufts: !exceedsRam,
  })
  return { file, native, vocabulary: new EmbeddedVocabulary(native.tokenizer), placement }
}
