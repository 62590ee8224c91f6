import type { LlamaContext, LlamaModel } from "node-llama-cpp"
import type { BatchEntry, Checkpoint, LogitsRow, ModelMemory, Runner, Sequence } from "../runner.js"
import { fromLlama } from "./failures.js"
import { BATCH_SIZE } from "./load.js"
import { metadataOf } from "./metadata.js"
import { createCheckpoint, type NativeContext, nativeContext } from "./native.js"

function memoryOf(model: LlamaModel): ModelMemory {
  const { isHybrid, isRecurrent, swaSize } = model.fileInsights
  if (isHybrid || isRecurrent) return { kind: "recurrent" }
  if (swaSize) return { kind: "window", size: swaSize }
  // llama.cpp aborts if asked to shift positions that have several dimensions, or compressed keys.
  return {
    kind: "plain",
    shiftable: !metadataOf(model, "ARCH.rope.dimension_sections") && model.architecture !== "deepseek2",
  }
}

class EmbeddedSequence implements Sequence {
  constructor(
    readonly id: number,
    private readonly native: NativeContext,
    private readonly model: LlamaModel,
    private readonly runner: Runner,
  ) {}

  clear(): void {
    this.native.disposeSequence(this.id)
  }

  remove(start: number, end = -1): boolean {
    return this.native.removeTokenCellsFromSequence(this.id, start, end)
  }

  shift(start: number, end: number, delta: number): void {
    this.native.shiftSequenceTokenCells(this.id, start, end, delta)
  }

  oldestPosition(): number {
    return this.native.getSequenceKvCacheMinPosition(this.id)
  }

  async checkpoint(): Promise<Checkpoint> {
    const state = createCheckpoint(this.model)
    await fromLlama(state.init(this.native, this.id))
    return {
      restore: (sequenceId, length) =>
        fromLlama(this.native.restoreCheckpoint(state, length - 1, sequenceId)),
      dispose: () => state.dispose(),
    }
  }

  async copyFrom(source: Sequence, length: number): Promise<void> {
    const state = this.runner.memory.kind === "plain" ? undefined : await source.checkpoint()
    try {
      await fromLlama(this.native.copySequenceStateFromOtherSequence(this.id, source.id))
      // This batch carries out the copy, before anything can change the source. Its token is then taken back.
      await this.runner.decode([{ sequenceId: this.id, position: length, tokens: [0], logitsAt: [] }])
      const rewound = state ? await state.restore(this.id, length) : this.remove(length)
      if (!rewound) throw new Error("llama.cpp could not rewind the copy")
    } finally {
      state?.dispose()
    }
  }

  async save(path: string, tokens: readonly number[]): Promise<void> {
    await this.native.saveSequenceStateToFile(path, this.id, Uint32Array.from(tokens))
  }

  async load(path: string): Promise<number[]> {
    return [...(await this.native.loadSequenceStateFromFile(path, this.id, this.runner.contextSize))]
  }
}

/** llama.cpp in this process, through node-llama-cpp. */
export class EmbeddedRunner implements Runner {
  readonly memory: ModelMemory
  readonly contextSize: number
  readonly batchSize = BATCH_SIZE
  readonly onCpu: boolean
  readonly sequences: readonly Sequence[]

  /** It keeps `context` itself, and not only its native half: the library frees a context that is unreferenced. */
  constructor(
    private readonly context: LlamaContext,
    configuredSize: number | undefined,
  ) {
    const { model } = context
    this.memory = memoryOf(model)
    // llama.cpp rounds a context's size up, but the limit is the size that the user asked for.
    this.contextSize = Math.min(context.contextSize, configuredSize ?? context.contextSize)
    this.onCpu = !model.llama.gpu
    this.sequences = Array.from(
      { length: context.totalSequences },
      (_, id) => new EmbeddedSequence(id, nativeContext(context), model, this),
    )
  }

  async decode(batch: readonly BatchEntry[]): Promise<LogitsRow[][]> {
    const native = nativeContext(this.context)
    native.initBatch(batch.reduce((sum, { tokens }) => sum + tokens.length, 0))
    const rows = batch.map(({ sequenceId, position, tokens, logitsAt }) => [
      ...native.addToBatch(sequenceId, position, Uint32Array.from(tokens), Uint32Array.from(logitsAt)),
    ])
    await fromLlama(native.decodeBatch())
    return rows
  }
}
