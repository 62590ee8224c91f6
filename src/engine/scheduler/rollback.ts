import type { Slot } from "../cache/slot.js"
import type { Checkpoint, Runner } from "../runners/runner.js"

/** Removes the rejected part of a draft from a slot. */
export class Rollback {
  private constructor(
    private readonly runner: Runner,
    private readonly slot: Slot,
    /** A hybrid model's state, and the slot's length, from before the draft. */
    private readonly before?: { state: Checkpoint; length: number },
  ) {}

  /** Call it before the step that evaluates the draft. */
  static async prepare(runner: Runner, slot: Slot): Promise<Rollback> {
    // This checkpoint is not one of the slot's, where it would evict one that the next turn needs.
    const state =
      runner.memory.kind === "recurrent" ? await runner.sequences[slot.id]?.checkpoint() : undefined
    return new Rollback(runner, slot, state && { state, length: slot.tokens.length })
  }

  /** Leaves the slot with its first `length` tokens. It may run a batch, which invalidates all rows of logits. */
  async keep(length: number): Promise<void> {
    const { runner, slot, before } = this
    if (length === slot.tokens.length) return
    const from = before?.length ?? slot.rewindableTo(length)
    const kept = slot.tokens.slice(0, length)
    if (!before) await slot.rewind(from)
    else if (await before.state.restore(slot.id, from)) slot.tokens.length = from
    else slot.clear()
    while (slot.tokens.length < length) {
      const position = slot.tokens.length
      const tokens = kept.slice(position, position + runner.batchSize)
      await runner.decode([{ sequenceId: slot.id, position, tokens, logitsAt: [] }])
      slot.tokens.push(...tokens)
    }
  }

  dispose(): void {
    this.before?.state.dispose()
  }
}
