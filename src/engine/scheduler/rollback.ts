import type { Slot } from "../cache/slot.js"
import type { Checkpoint, Runner } from "../runner.js"

/** The longest draft that can be undone without evaluating its accepted tokens again. */
export function maxRollback({ memory }: Runner): number {
  return memory.kind === "recurrent" ? memory.snapshots : Number.POSITIVE_INFINITY
}

/** Removes the rejected part of a draft from a slot. */
export class Rollback {
  private constructor(
    private readonly runner: Runner,
    private readonly slot: Slot,
    /** Set for a draft longer than a hybrid model's snapshots cover: the state and the slot's length before the draft. */
    private readonly before?: { state: Checkpoint; length: number },
  ) {}

  /** Call it before the pass that evaluates the draft. */
  static async prepare(runner: Runner, slot: Slot, draftLength: number): Promise<Rollback> {
    // This checkpoint is not one of the slot's, where it would evict one that the next turn needs.
    const state =
      draftLength > maxRollback(runner) ? await runner.sequences[slot.id]?.checkpoint() : undefined
    return new Rollback(runner, slot, state && { state, length: slot.tokens.length })
  }

  /** Truncates the slot to `length` tokens. False if that needs `replay`. Call it before any other pass runs. */
  takeBack(length: number): boolean {
    return length === this.slot.tokens.length || (!this.before && this.slot.takeBack(length))
  }

  /**
   * Truncates the slot by restoring the state from before the draft, and evaluating the accepted tokens again. That
   * invalidates all rows of logits. If the model cannot restore that state, the slot is left shorter than `length`.
   */
  async replay(length: number): Promise<void> {
    const { runner, slot, before } = this
    if (!before) return slot.rewind(length)
    const position = slot.positionAt(before.length)
    if (!(await before.state.restore(slot.id, position))) return slot.clear()
    const tokens = slot.tokens.slice(before.length, length)
    await runner.decode([{ sequenceId: slot.id, position, tokens, outputs: 0 }])
    slot.tokens.length = length
  }

  dispose(): void {
    this.before?.state.dispose()
  }
}
