import type { Context } from "../llama/context.js"
import type { BatchEntry, ImageReader, ModelMemory, Runner, Sequence } from "../runner.js"
import type { Logits } from "../sampling/logits.js"
import type { EmbeddedDraftLayers } from "./draft-layers.js"
import { EmbeddedSequence, SequenceResources } from "./sequence.js"

const SHORT_CHUNK = 256

export interface RunnerShape extends Pick<Runner, "memory" | "contextSize" | "maxRows" | "onCpu"> {
  sequences: number
}

/** llama.cpp in this process, through its C interface. All sequences share one KV cache. */
export class EmbeddedRunner implements Runner {
  readonly memory: ModelMemory
  readonly contextSize: number
  readonly capacity: number
  readonly batchSize: number
  readonly maxRows: Runner["maxRows"]
  readonly onCpu: boolean
  readonly sequences: readonly Sequence[]

  constructor(
    private readonly context: Context,
    readonly draftLayers: EmbeddedDraftLayers | undefined,
    readonly images: ImageReader | undefined,
    shape: RunnerShape,
  ) {
    const resources = new SequenceResources(context, draftLayers)
    this.memory = shape.memory
    this.contextSize = shape.contextSize
    this.capacity = context.capacity
    this.batchSize = context.batchSize
    this.maxRows = shape.maxRows
    this.onCpu = shape.onCpu
    this.sequences = Array.from({ length: shape.sequences }, (_, id) => new EmbeddedSequence(id, resources))
  }

  async decode(batch: readonly BatchEntry[], whileGpuWorks?: () => Promise<void>): Promise<Logits[][]> {
    await this.context.start(batch)
    // The draft layers evaluate the previous batch now, while the GPU is busy with this one. But not during a prompt's
    // short last chunks: those would take several times as long, and delay the first token.
    const isPromptsEnd = batch.every(
      ({ tokens, outputs }) => outputs < tokens.length && tokens.length < SHORT_CHUNK,
    )
    await this.draftLayers?.catchUp(isPromptsEnd ? this.batchSize + SHORT_CHUNK : undefined)
    if (this.context.isAllOnGpu) await whileGpuWorks?.()
    const rows = await this.context.finish(batch)
    this.draftLayers?.record(batch)
    return rows
  }
}
