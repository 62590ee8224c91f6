import type { Context } from "../llama/context.js"
import type { HostBuffer } from "../llama/host-buffer.js"
import type { SequenceMemory } from "../llama/memory.js"

/**
 * The draft layers' own KV cache. Each draft must be removed from it afterwards, which is slow, since llama.cpp visits
 * every cell. So the removal waits until the GPU is busy with the model's next pass, or until the cache is next used.
 */
export class DraftCache {
  /** Where each sequence's last draft starts, while that is still in the cache. */
  readonly #draftStarts = new Map<number, number>()

  constructor(private readonly context: Context) {}

  markDraft(sequenceId: number, start: number): void {
    this.#draftStarts.set(sequenceId, start)
  }

  removeDrafts(): void {
    for (const [id, start] of this.#draftStarts) this.context.memory.remove(id, start)
    this.#draftStarts.clear()
  }

  /** The position after a sequence's last token. */
  end(sequenceId: number): number {
    return this.#memory.newestPosition(sequenceId) + 1
  }

  clear(sequenceId: number): void {
    this.#memory.remove(sequenceId)
  }

  /**
   * Prepares a sequence for a token at this position. llama.cpp allows no gap in positions, so the sequence is emptied
   * if there would be one.
   */
  truncate(sequenceId: number, length: number): void {
    this.#memory.remove(sequenceId, length)
    if (this.end(sequenceId) !== length) this.clear(sequenceId)
  }

  share(sourceId: number, targetId: number, length: number): void {
    this.#memory.share(sourceId, targetId, length)
  }

  read(sequenceId: number, allocate: (bytes: number) => HostBuffer): Promise<HostBuffer> {
    return this.#memory.read(sequenceId, "whole", allocate(this.#memory.stateBytes(sequenceId, "whole")))
  }

  /** The sequence is left empty if llama.cpp refuses the state. */
  async write(sequenceId: number, state: HostBuffer): Promise<void> {
    if (!(await this.#memory.write(sequenceId, "whole", state))) this.clear(sequenceId)
  }

  get #memory(): SequenceMemory {
    this.removeDrafts()
    return this.context.memory
  }
}
