import { Context } from "../llama/context.js"
import type { CpuThreads } from "../llama/threads.js"
import { contextParams, draftContextParams, shortlistsOnGpu } from "../model/context-params.js"
import type { ContextShape } from "../model/context-shape.js"
import type { DraftModel } from "../model/draft-model.js"
import type { LoadedModel } from "../model/load.js"
import { computesOnCpu } from "../model/place-weights.js"
import type { LoadOptions } from "../model.js"
import type { ModelMemory } from "../runner.js"
import { EmbeddedDraftLayers } from "./draft-layers.js"
import { loadImageReader } from "./load-image-reader.js"
import { EmbeddedRunner } from "./runner.js"

export interface RunnerParts {
  model: LoadedModel
  draft?: DraftModel
  threads: CpuThreads
  /** For tests and benchmarks on a CPU: the GPU's way of finding the likeliest tokens. */
  shortlists?: boolean
}

function memoryOf({ native, file }: LoadedModel, context: Context): ModelMemory {
  if (native.isHybrid || native.isRecurrent) return { kind: "recurrent", snapshots: context.snapshots }
  if (native.slidingWindow > 0) return { kind: "window", size: native.slidingWindow }
  // llama.cpp aborts if asked to shift compressed keys.
  return { kind: "plain", shiftable: context.memory.canShift && file.architecture !== "deepseek2" }
}

/** Creates a loaded model's contexts, in the shape that was planned. */
export async function createRunner(
  { model, draft, threads, shortlists = shortlistsOnGpu(model) }: RunnerParts,
  shape: ContextShape,
  options: LoadOptions,
): Promise<EmbeddedRunner> {
  const params = contextParams(shape, options.config, shortlists)
  const context = await Context.create(model.native, { params, threads, shortlistsOnGpu: shortlists })

  async function createDraftLayers({ native, sharesCache }: DraftModel): Promise<EmbeddedDraftLayers> {
    const draftParams = draftContextParams(params, context.pointer, shortlists && !sharesCache)
    const own = await Context.create(native, { params: draftParams, threads, shortlistsOnGpu: shortlists })
    return new EmbeddedDraftLayers(context, own, { sharesCache, maxRows: draftParams.n_outputs_max_per_seq })
  }

  const images = await loadImageReader(model, context, threads, options)
  return new EmbeddedRunner(context, draft && (await createDraftLayers(draft)), images, {
    memory: memoryOf(model, context),
    contextSize: shape.contextSize,
    sequences: shape.sequences,
    maxRows: { batch: params.n_outputs_max, sequence: params.n_outputs_max_per_seq },
    onCpu: computesOnCpu(model),
  })
}
