import type { Context } from "../llama/context.js"
import { HostBuffer } from "../llama/host-buffer.js"
import { availableMemory } from "../memory.js"
import type { Checkpoint, Sequence } from "../runner.js"
import type { EmbeddedDraftLayers } from "./draft-layers.js"
import { freeState, PendingWrites, readState, writeState } from "./state-file.js"

/**
 * This many buffers of disposed checkpoints are reused, since allocating fresh memory costs more than the copy into it.
 */
const SPARE_BUFFERS = 2

/** What all of a context's sequences use. */
export class SequenceResources {
  readonly writes = new PendingWrites()
  readonly #spareBuffers: HostBuffer[] = []

  constructor(
    readonly context: Context,
    readonly draftLayers: EmbeddedDraftLayers | undefined,
  ) {}

  checkpointBuffer(bytes: number): HostBuffer {
    const spare = this.#spareBuffers.pop()
    if (spare?.bytes === bytes) return spare
    spare?.free()
    return new HostBuffer(this.context.model.c, bytes)
  }

  recycle(buffer: HostBuffer): void {
    if (this.#spareBuffers.length < SPARE_BUFFERS) this.#spareBuffers.push(buffer)
    else buffer.free()
  }

  /** Puts a checkpoint's state into a sequence, if there is one, and truncates the other layers to match. */
  async rewind(sequenceId: number, length: number, state: HostBuffer | undefined): Promise<boolean> {
    const { memory } = this.context
    return (!state || (await memory.write(sequenceId, "partial", state))) && memory.remove(sequenceId, length)
  }
}

class EmbeddedCheckpoint implements Checkpoint {
  #references = 1

  constructor(
    private readonly resources: SequenceResources,
    readonly state: HostBuffer,
    /** The hidden state of the last token, for the draft layers. */
    readonly hiddenState: Float32Array | undefined,
  ) {}

  restore(sequenceId: number, length: number): Promise<boolean> {
    this.resources.draftLayers?.truncate(sequenceId, length, this.hiddenState)
    return this.resources.rewind(sequenceId, length, this.state)
  }

  /** Keeps it for one more call of `dispose`. */
  retain(): void {
    this.#references++
  }

  dispose(): void {
    if (--this.#references === 0) this.resources.recycle(this.state)
  }
}

/** One sequence of the model's context. Whatever happens to it also happens to its draft layers' cache. */
export class EmbeddedSequence implements Sequence {
  constructor(
    readonly id: number,
    private readonly resources: SequenceResources,
  ) {}

  clear(): void {
    this.remove(0)
  }

  remove(start: number, end = -1): boolean {
    const { context, draftLayers } = this.resources
    const removed = context.memory.remove(this.id, start, end)
    if (removed) draftLayers?.truncate(this.id, start)
    return removed
  }

  shift(start: number, end: number, delta: number): void {
    this.resources.context.memory.shift(this.id, start, end, delta)
  }

  oldestPosition(): number {
    return this.resources.context.memory.oldestPosition(this.id)
  }

  async checkpoint(): Promise<Checkpoint> {
    const { resources } = this
    const state = resources.checkpointBuffer(resources.context.memory.stateBytes(this.id, "partial"))
    await resources.context.memory.read(this.id, "partial", state).catch((error: unknown) => {
      resources.recycle(state)
      throw error
    })
    return new EmbeddedCheckpoint(resources, state, resources.draftLayers?.lastHiddenState(this.id)?.slice())
  }

  async fork(source: Sequence, length: number, checkpoint?: Checkpoint): Promise<void> {
    const { context, draftLayers } = this.resources
    context.memory.share(source.id, this.id, length)
    await draftLayers?.fork(source.id, this.id)
    // llama.cpp would share the recurrent state too, and forget a rollback that the source has pending.
    const rewound = checkpoint ? await checkpoint.restore(this.id, length) : this.remove(length)
    if (!rewound) throw new Error("llama.cpp could not rewind the fork")
  }

  async save(path: string, length: number, checkpoint?: Checkpoint): Promise<{ written: Promise<void> }> {
    const { context, draftLayers, writes } = this.resources
    const at = checkpoint as EmbeddedCheckpoint | undefined
    const buffers: HostBuffer[] = []
    function allocate(bytes: number): HostBuffer {
      if (bytes > availableMemory())
        throw new Error(`too little memory is free for a state of ${bytes} bytes`)
      const buffer = new HostBuffer(context.model.c, bytes)
      buffers.push(buffer)
      return buffer
    }
    function release(): void {
      for (const buffer of buffers) buffer.free()
      at?.dispose()
    }
    await writes.waitForRoom()
    at?.retain()
    try {
      const whole = await context.memory.read(
        this.id,
        "whole",
        allocate(context.memory.stateBytes(this.id, "whole")),
      )
      const hidden = at ? at.hiddenState : draftLayers?.hiddenStateBefore(this.id, length)
      const hiddenState = hidden && allocate(hidden.byteLength)
      hiddenState?.floats().set(hidden ?? [])
      const draftCache = await draftLayers?.readCache(this.id, allocate)
      const written = writeState(path, { whole, checkpoint: at?.state, draftCache, hiddenState }).finally(
        release,
      )
      writes.add(written, whole.bytes)
      return { written }
    } catch (error) {
      release()
      throw error
    }
  }

  async load(path: string, length: number): Promise<void> {
    const { context, draftLayers } = this.resources
    const state = await readState(context.model.c, path)
    try {
      const isLoaded = state.whole && (await context.memory.write(this.id, "whole", state.whole))
      if (!isLoaded || !(await this.resources.rewind(this.id, length, state.checkpoint)))
        throw new Error(`llama.cpp refuses ${path}`)
      await draftLayers?.writeCache(this.id, state.draftCache)
      draftLayers?.truncate(this.id, length, state.hiddenState?.floats().slice())
    } finally {
      freeState(state)
    }
  }
}
