import type { LlamaModel } from "node-llama-cpp"
import { commonLength } from "../prompt/probe.js"
import { type Checkpoint, createCheckpoint, type NativeContext } from "../runners/embedded/native.js"

/** How a model remembers, which decides how far a sequence can be wound back. */
export type Memory =
  /** Attention over every token: to anywhere. */
  | { kind: "plain"; shiftable: boolean }
  /** Some layers keep only a window: to where that still reaches, or to a checkpoint. */
  | { kind: "window"; size: number }
  /** Some layers keep one running state: only to a checkpoint. */
  | { kind: "recurrent" }

interface Saved {
  length: number
  state: Checkpoint
  /** It marks the end of the system prompt or of a user's turn, where later prompts are likeliest to part. */
  lasting: boolean
  /** Forked slots share their checkpoints. */
  holders: number
}

const MAX_CHECKPOINTS = 6

/** One of a context's sequences, and the tokens that it holds. */
export class Slot {
  tokens: number[] = []
  /** Whose tokens these are. They are never reused for anyone else. */
  owner = ""
  /** How many of the tokens were the last request's prompt. */
  promptLength = 0
  /** From here on the state was shifted into place, and is only close to what the tokens would give. */
  shiftedFrom = Number.POSITIVE_INFINITY
  busy = false
  /** It holds work that is not on disk. */
  unsaved = false
  lastUsed = 0
  #checkpoints: Saved[] = []

  constructor(
    readonly id: number,
    private readonly context: NativeContext,
    private readonly model: LlamaModel,
    private readonly memory: Memory,
  ) {}

  get lastCheckpoint(): number {
    return this.#checkpoints.at(-1)?.length ?? 0
  }

  /** How many of a prompt's tokens it can provide. The last must be evaluated, for its logits. */
  reusable(prompt: readonly number[], owner: string, shiftedToo = false): number {
    if (owner !== this.owner) return 0
    const exact = shiftedToo ? Number.POSITIVE_INFINITY : this.shiftedFrom
    return this.reachable(Math.min(commonLength(this.tokens, prompt), prompt.length - 1, exact))
  }

  /** The greatest length up to this one to which it can be wound back. */
  reachable(length: number): number {
    return this.#erasable(length)
      ? length
      : (this.#checkpoints.findLast((saved) => saved.length <= length)?.length ?? 0)
  }

  /** Winds back as near to this length as it can. */
  async rewind(wanted: number): Promise<void> {
    const length = this.reachable(Math.min(wanted, this.tokens.length))
    if (length === this.tokens.length) return
    const saved = this.#checkpoints.find((checkpoint) => checkpoint.length === length)
    const done = this.#erasable(length)
      ? this.context.removeTokenCellsFromSequence(this.id, length, -1)
      : saved && (await this.context.restoreCheckpoint(saved.state, length - 1, this.id))
    if (!done || length === 0) return this.clear()
    this.tokens.length = length
    if (length <= this.shiftedFrom) this.shiftedFrom = Number.POSITIVE_INFINITY
    this.#release((checkpoint) => checkpoint.length > length)
  }

  clear(): void {
    this.context.disposeSequence(this.id)
    this.tokens = []
    this.promptLength = 0
    this.shiftedFrom = Number.POSITIVE_INFINITY
    this.unsaved = false
    this.#release(() => true)
  }

  async checkpoint(lasting: boolean): Promise<void> {
    const { length } = this.tokens
    if (this.memory.kind === "plain" || this.#checkpoints.at(-1)?.length === length) return
    const state = createCheckpoint(this.model)
    await state.init(this.context, this.id)
    this.#checkpoints.push({ length, state, lasting, holders: 1 })
    if (this.#checkpoints.length <= MAX_CHECKPOINTS) return
    const candidates = this.#checkpoints.slice(1, -1)
    const oldest = candidates.find((saved) => !saved.lasting) ?? candidates[0]
    this.#release((saved) => saved === oldest)
  }

  async save(path: string): Promise<void> {
    await this.context.saveSequenceStateToFile(path, this.id, Uint32Array.from(this.tokens))
  }

  /** A file holds no checkpoints. `source` lends its own, if the file was saved from it. */
  async load(path: string, capacity: number, source?: Slot): Promise<void> {
    const lent = source ? [...source.#checkpoints] : []
    for (const saved of lent) saved.holders++
    this.clear()
    this.#checkpoints = lent
    try {
      this.tokens = [...(await this.context.loadSequenceStateFromFile(path, this.id, capacity))]
    } catch (error) {
      this.clear()
      throw error
    }
  }

  /** Saves the state at an earlier length, by way of a spare file, and comes back to where it was. */
  async saveAt(length: number, path: string, spare: string, capacity: number): Promise<void> {
    if (length === this.tokens.length) return this.save(path)
    const { promptLength } = this
    const kept = [...this.#checkpoints]
    await this.save(spare)
    for (const saved of kept) saved.holders++
    try {
      await this.rewind(length)
      await this.save(path)
    } finally {
      await this.load(spare, capacity).finally(() => {
        this.#checkpoints = this.tokens.length > 0 ? kept : []
      })
      this.promptLength = promptLength
    }
  }

  /**
   * llama.cpp's chunk reuse: runs of at least `least` tokens that the prompt still has after a deletion are
   * moved into place. They were computed with the deleted text in view, so this is done only on request.
   */
  shiftChunks(prompt: readonly number[], least: number): number {
    let kept = Math.min(commonLength(this.tokens, prompt), prompt.length - 1)
    if (this.memory.kind !== "plain" || !this.memory.shiftable) return kept
    const { tokens, context, id } = this
    const moved = tokens.slice(0, kept)
    for (let from = kept; from < tokens.length && kept < prompt.length - 1; ) {
      let run = 0
      while (kept + run < prompt.length - 1 && tokens[from + run] === prompt[kept + run]) run++
      if (run >= least) {
        context.removeTokenCellsFromSequence(id, kept, from)
        context.shiftSequenceTokenCells(id, from, from + run, kept - from)
        this.shiftedFrom = Math.min(this.shiftedFrom, kept)
        for (const token of tokens.slice(from, from + run)) moved.push(token)
        kept += run
      }
      from += run >= least ? run : 1
    }
    context.removeTokenCellsFromSequence(id, kept, -1)
    this.tokens = moved
    return kept
  }

  #erasable(length: number): boolean {
    if (this.memory.kind === "plain" || length === this.tokens.length) return true
    if (this.memory.kind === "recurrent") return false
    return this.context.getSequenceKvCacheMinPosition(this.id) <= Math.max(0, length - this.memory.size)
  }

  #release(goes: (saved: Saved) => boolean): void {
    for (const saved of this.#checkpoints.filter(goes)) if (--saved.holders === 0) saved.state.dispose()
    this.#checkpoints = this.#checkpoints.filter((saved) => !goes(saved))
  }
}
