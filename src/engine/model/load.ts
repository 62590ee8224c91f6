import { ProxyError } from "../../../adapters/internal/errors.js"
import type { LocalModelConfig } from "../../config/schema.js"
import { CODING_CONTEXT } from "../../models/context-sizes.js"
import { fromLlama } from "../llama/failures.js"
import { Model } from "../llama/model.js"
import { startRuntime } from "../llama/runtime.js"
import { CONSTANTS } from "../llama/structs.js"
import { availableMemory } from "../memory.js"
import type { LoadOptions } from "../model.js"
import { estimateContextBytes, KV_TYPES } from "./context-bytes.js"
import { gpuMemory, ignoreUnusedGpu } from "./gpu-memory.js"
import { ModelFile } from "./model-file.js"
import { EmbeddedVocabulary } from "./vocabulary.js"

/** A model of up to this share of free main memory is read into memory, and not mapped. */
const UNMAPPED_SHARE = 0.25

/** A GGUF in llama.cpp, with or without its weights. */
export interface LoadedModel {
  file: ModelFile
  native: Model
  vocabulary: EmbeddedVocabulary
  /** How many of `file.insights.totalLayers` are on the GPU. */
  gpuLayers: number
}

export async function loadWithoutWeights({ path }: LoadOptions): Promise<LoadedModel> {
  const runtime = await startRuntime()
  const [file, native] = await Promise.all([
    ModelFile.read(runtime, path),
    Model.load(runtime.c, path, { vocab_only: true, n_gpu_layers: 0 }),
  ])
  return { file, native, vocabulary: new EmbeddedVocabulary(native.tokenizer), gpuLayers: 0 }
}

/** Whether a model is to draft with the layers in its own file. */
export function usesOwnDraftLayers(file: ModelFile, { draft = true }: LocalModelConfig): boolean {
  return draft === true && file.hasDraftLayers
}

export async function loadWeights(file: ModelFile, options: LoadOptions): Promise<LoadedModel> {
  const { llama, c } = file.runtime
  if (file.isDraftOnly)
    throw new ProxyError(
      "internal",
      "it holds only draft layers. Name it as the draft of the model that it is for",
    )
  const { gpuLayers, useMmap } = await placeLayers(file, options)
  // A mapped file gets no huge pages, so on Linux a model that fits with ease is read in instead.
  const isReadIn =
    !llama.gpu && process.platform === "linux" && options.bytes <= availableMemory() * UNMAPPED_SHARE
  const native = await Model.load(c, file.path, {
    n_gpu_layers: gpuLayers,
    load_mode: useMmap && !isReadIn ? CONSTANTS.LLAMA_LOAD_MODE_MMAP : CONSTANTS.LLAMA_LOAD_MODE_NONE,
    load_mtp: usesOwnDraftLayers(file, options.config),
  })
  return { file, native, vocabulary: new EmbeddedVocabulary(native.tokenizer), gpuLayers }
}

/** Layers get the video memory first. They leave room for the configured context, or else for a small one. */
async function placeLayers(
  file: ModelFile,
  { bytes, config }: LoadOptions,
): Promise<{ gpuLayers: number; useMmap: boolean }> {
  const { llama } = file.runtime
  if (!llama.gpu) return { gpuLayers: 0, useMmap: true }
  // node-llama-cpp's search simulates several loads, which takes seconds. A model that plainly fits needs none.
  const contextSize = config.context ?? Math.min(file.trainedContext ?? CODING_CONTEXT, CODING_CONTEXT)
  const needed =
    bytes + estimateContextBytes(file, config, { contextSize, sequences: 1 }) + llama.vramPaddingSize
  if (config.gpu_layers === undefined && needed <= (await gpuMemory(llama)).free)
    return { gpuLayers: file.insights.totalLayers, useMmap: true }
  await ignoreUnusedGpu(llama)
  const kvType = KV_TYPES[config.kv_type ?? "f16"].id
  return fromLlama(
    file.insights.configurationResolver.resolveModelGpuLayersV2(
      config.gpu_layers ?? (config.context ? { fitContext: { contextSize } } : "auto"),
      { defaultContextKvCacheKeyType: kvType, defaultContextKvCacheValueType: kvType },
    ),
  )
}
