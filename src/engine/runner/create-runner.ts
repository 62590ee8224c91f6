import { AGENT_CONTEXT } from "../../models/context-sizes.js"
import { Context } from "../llama/context.js"
import { CONSTANTS } from "../llama/structs.js"
import type { CpuThreads } from "../llama/threads.js"
import { availableMemory } from "../memory.js"
import { type Bytes, contextCosts, KV_TYPES } from "../model/context-bytes.js"
import type { DraftModel } from "../model/draft-model.js"
import { gpuMemory } from "../model/gpu-memory.js"
import type { LoadedModel } from "../model/load.js"
import { bytesFor, type MemoryPlan, planMemory } from "../model/plan-memory.js"
import type { LoadOptions } from "../model.js"
import type { ModelMemory } from "../runner.js"
import { EmbeddedDraftLayers } from "./draft-layers.js"
import { loadImageReader } from "./load-image-reader.js"
import { EmbeddedRunner } from "./runner.js"
import { isAllOnGpu } from "./start-threads.js"

/** The share of free main memory that contexts may take. The machine has other work too. */
const RAM_SHARE = 0.5
/** A row of logits takes up to a megabyte, and llama.cpp keeps about four copies of each. */
const MAX_ROWS = 64
/** On a GPU, llama.cpp calls into JavaScript for each row that any sequence could have, whenever it builds a graph. */
const MAX_ROWS_PER_SEQUENCE = { cpu: 64, gpu: 32 }
const DRAFT_BATCH_SIZE = 512
/** A GPU computes a few more rows of logits in less time than another pass of the draft layers takes. */
const DRAFT_ROWS_ON_GPU = 8
/** llama.cpp rounds a KV cache up to a multiple of this. */
const CACHE_PADDING = 256

export interface RunnerParts {
  model: LoadedModel
  draft?: DraftModel
  threads: CpuThreads
  /** For tests, which have no GPU: a plan of their own, and the GPU's way of finding the likeliest tokens. */
  overrides?: Partial<MemoryPlan> & { shortlistsOnGpu?: boolean }
}

/** These models evaluate even equally long entries apart, so nothing may rely on a batch being one pass. */
function splitsBatches({ native, file }: LoadedModel): boolean {
  return native.isRecurrent || file.architecture.startsWith("deepseek4")
}

function memoryOf({ native, file }: LoadedModel, context: Context): ModelMemory {
  if (native.isHybrid || native.isRecurrent) return { kind: "recurrent", snapshots: context.snapshots }
  if (native.slidingWindow > 0) return { kind: "window", size: native.slidingWindow }
  // llama.cpp aborts if asked to shift compressed keys.
  return { kind: "plain", shiftable: context.memory.canShift && file.architecture !== "deepseek2" }
}

async function planFor(
  { model, draft }: RunnerParts,
  { config }: LoadOptions,
): Promise<{ plan: MemoryPlan; bytes: Bytes }> {
  const { file, native, gpuLayers } = model
  const { llama } = file.runtime
  const vram = await gpuMemory(llama)
  const costs = contextCosts(file, config, gpuLayers)
  const logitsBytes = 4 * MAX_ROWS * native.tokenizer.size * Float32Array.BYTES_PER_ELEMENT
  const inputs = {
    trainedContext: file.trainedContext ?? AGENT_CONTEXT,
    contextSize: config.context,
    sequences: config.parallel,
    onGpu: gpuLayers > 0,
    wantsSnapshots: native.isHybrid && config.draft !== false && !splitsBatches(model) && file.keepsSnapshots,
    costs,
    fixedBytes: logitsBytes + (draft ? DRAFT_BATCH_SIZE * costs.batchToken : 0),
    free: { ram: availableMemory() * RAM_SHARE, vram: vram.free - llama.vramPaddingSize },
    sharesMemory: vram.shared,
  }
  const plan = planMemory(inputs)
  return { plan, bytes: bytesFor(plan, inputs) }
}

/** Creates a loaded model's contexts, in the shape that the free memory allows. `bytes` is what they should take. */
export async function createRunner(
  parts: RunnerParts,
  options: LoadOptions,
): Promise<{ runner: EmbeddedRunner; bytes: Bytes }> {
  const { model, draft, threads, overrides } = parts
  const planned = await planFor(parts, options)
  const { contextSize, capacity, sequences, snapshots, batchSize } = { ...planned.plan, ...overrides }
  const shortlistsOnGpu = overrides?.shortlistsOnGpu ?? (isAllOnGpu(model) && !splitsBatches(model))
  const maxRows = { batch: MAX_ROWS, sequence: MAX_ROWS_PER_SEQUENCE[shortlistsOnGpu ? "gpu" : "cpu"] }
  const kvType = KV_TYPES[options.config.kv_type ?? "f16"].id
  const common = {
    n_ctx: Math.ceil(capacity / CACHE_PADDING) * CACHE_PADDING,
    n_seq_max: sequences,
    kv_unified: true,
    type_k: kvType,
    type_v: kvType,
  }
  const params = {
    ...common,
    n_batch: batchSize,
    n_rs_seq: snapshots,
    n_outputs_max: maxRows.batch,
    n_outputs_max_per_seq: maxRows.sequence,
  }
  const context = await Context.create(model.native, { params, threads, shortlistsOnGpu })

  async function createDraftLayers({ native, sharesCache }: DraftModel): Promise<EmbeddedDraftLayers> {
    const maxRows = shortlistsOnGpu && !sharesCache ? DRAFT_ROWS_ON_GPU : 1
    const params = {
      ...common,
      ctx_type: CONSTANTS.LLAMA_CONTEXT_TYPE_MTP,
      ctx_other: context.pointer,
      n_batch: DRAFT_BATCH_SIZE,
      n_outputs_max: Math.max(sequences, maxRows),
      n_outputs_max_per_seq: maxRows,
    }
    const own = await Context.create(native, { params, threads, shortlistsOnGpu })
    return new EmbeddedDraftLayers(context, own, { sharesCache, maxRows })
  }

  const images = await loadImageReader(model, context, threads, options)
  const shape = {
    memory: memoryOf(model, context),
    contextSize,
    sequences,
    maxRows,
    onCpu: model.gpuLayers === 0,
  }
  return {
    runner: new EmbeddedRunner(context, draft && (await createDraftLayers(draft)), images, shape),
    bytes: planned.bytes,
  }
}
