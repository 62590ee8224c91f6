import { commonPrefixLength } from "../common-prefix.js"
import { countSharedPositions, startOfTile } from "../image-tokens.js"
import type { Checkpoint, ModelMemory, Sequence } from "../runner.js"

interface SlotCheckpoint {
  length: number
  state: Checkpoint
  /** It is evicted last, because later prompts are likely to diverge here, as at the end of a system prompt. */
  important: boolean
  /** A fork shares its source's checkpoints. The last slot to drop one disposes of it. */
  references: number
}

export const MAX_CHECKPOINTS = 6

/** One of the runner's sequences, with a record of the tokens that it holds and whose they are. */
export class Slot {
  tokens: number[] = []
  /** The API key and cache salt that these tokens belong to. They are never reused for another owner. */
  owner = ""
  /** How many of the tokens were the last request's prompt. */
  promptLength = 0
  /** From this position on, the state was moved by `shiftChunks`, and is only approximate. */
  shiftedFrom = Number.POSITIVE_INFINITY
  busy = false
  /** It holds tokens that should be saved to disk, and have not been. */
  unsaved = false
  /** The length of its system prompt, if that should be saved to disk and has not been. */
  unsavedSystem = 0
  lastUsed = 0
  /** For each slot related to this one by forks, directly or not: how many tokens the two hold in the same KV cells. */
  readonly #sharedLengths = new Map<Slot, number>()
  /** How many of its tokens are an image's, and take no position of their own. */
  #sharedPositions = 0
  /** In order of length. */
  #checkpoints: SlotCheckpoint[] = []

  constructor(
    private readonly sequence: Sequence,
    private readonly memory: ModelMemory,
  ) {}

  get id(): number {
    return this.sequence.id
  }

  /** The position of the next token. */
  get position(): number {
    return this.tokens.length - this.#sharedPositions
  }

  /** The position that follows its first `length` tokens. */
  positionAt(length: number): number {
    if (this.#sharedPositions === 0) return length
    return length - this.#sharedPositions + countSharedPositions(this.tokens.slice(length))
  }

  /** Records tokens that have been evaluated in the sequence. */
  append(tokens: readonly number[]): void {
    for (const token of tokens) this.tokens.push(token)
    this.#sharedPositions += countSharedPositions(tokens)
  }

  get lastCheckpointLength(): number {
    return this.#checkpoints.at(-1)?.length ?? 0
  }

  /** Whether some of its state is approximate. Such a state is never saved. */
  get isShifted(): boolean {
    return this.shiftedFrom < this.tokens.length
  }

  /** How many of its first tokens share their KV cells with one of these slots. */
  sharedWith(others: Iterable<Slot>): number {
    return Math.max(0, ...Array.from(others, (other) => this.#sharedLengths.get(other) ?? 0))
  }

  /** How many of a prompt's tokens it can provide. Never the last, which must be evaluated to get its logits. */
  reusableLength(prompt: readonly number[], owner: string, acceptShifted = false): number {
    if (owner !== this.owner) return 0
    const exact = acceptShifted ? Number.POSITIVE_INFINITY : this.shiftedFrom
    return this.rewindableTo(Math.min(commonPrefixLength(this.tokens, prompt), prompt.length - 1, exact))
  }

  /** The greatest length, up to this one, that it can be rewound to. */
  rewindableTo(wanted: number): number {
    const length = startOfTile(this.tokens, wanted)
    if (this.#canTruncate(length)) return length
    return this.#checkpoints.findLast((checkpoint) => checkpoint.length <= length)?.length ?? 0
  }

  /** Rewinds to the wanted length or, if the model cannot, to the nearest shorter one. */
  async rewind(wanted: number): Promise<void> {
    const length = this.rewindableTo(Math.min(wanted, this.tokens.length))
    if (length === this.tokens.length) return
    const position = this.positionAt(length)
    const rewound = this.#canTruncate(length)
      ? this.sequence.remove(position)
      : await this.#checkpointAt(length)?.restore(this.id, position)
    if (!rewound || length === 0) return this.clear()
    this.#forgetFrom(length)
  }

  /** Removes the end of the batch that was just evaluated, if the model can do that with no checkpoint. */
  takeBack(length: number): boolean {
    if (this.memory.kind === "window" && !this.#canTruncate(length)) return false
    if (!this.sequence.remove(this.positionAt(length))) return false
    this.tokens.length = length
    return true
  }

  clear(): void {
    this.sequence.clear()
    this.#forgetFrom(0)
    this.promptLength = 0
    this.unsaved = false
  }

  /** Makes the current length one that it can be rewound to later. */
  async checkpoint({ important }: { important: boolean }): Promise<void> {
    const { length } = this.tokens
    if (this.memory.kind === "plain" || this.#checkpoints.at(-1)?.length === length) return
    const state = await this.sequence.checkpoint()
    this.#checkpoints.push({ length, state, important, references: 1 })
    if (this.#checkpoints.length <= MAX_CHECKPOINTS) return
    // The first, which usually ends the system prompt, and the newest always stay.
    const candidates = this.#checkpoints.slice(1, -1)
    const evicted = candidates.find((candidate) => !candidate.important) ?? candidates[0]
    this.#dropCheckpoints((candidate) => candidate === evicted)
  }

  /** Whether `save` can write the state at this length. */
  canSaveAt(length: number): boolean {
    return (
      length <= this.tokens.length && (this.#savesWhole(length) || this.#checkpointAt(length) !== undefined)
    )
  }

  save(path: string, length: number): Promise<{ written: Promise<void> }> {
    const checkpoint = this.#savesWhole(length) ? undefined : this.#checkpointAt(length)
    return this.sequence.save(path, this.positionAt(length), checkpoint)
  }

  load(path: string, tokens: readonly number[]): Promise<void> {
    return this.#replace(tokens, (end) => this.sequence.load(path, end))
  }

  /** Takes the first `length` tokens of another slot, which must be rewindable to them. */
  async forkFrom(source: Slot, length: number): Promise<void> {
    // With no checkpoint of that length, the source's whole state is taken, and then rewound.
    const isWhole = this.memory.kind !== "plain" && !source.#checkpointAt(length)
    const taken = isWhole ? source.tokens.length : length
    const temporary = isWhole ? await source.sequence.checkpoint() : undefined
    await this.#replace(source.tokens.slice(0, taken), (end) =>
      this.sequence.fork(source.sequence, end, temporary ?? source.#checkpointAt(length)),
    ).finally(() => temporary?.dispose())
    this.#checkpoints = source.#checkpoints.filter((checkpoint) => checkpoint.length <= taken)
    for (const checkpoint of this.#checkpoints) checkpoint.references++
    for (const [other, shared] of [...source.#sharedLengths, [source, taken] as const])
      this.#setShared(other, Math.min(shared, taken))
    await this.rewind(length)
  }

  /**
   * llama.cpp's chunk reuse (`n_cache_reuse`). After a deletion from a prompt, each later run of `minChunk` or
   * more unchanged tokens is moved into place. Those tokens were computed with the deleted text in view, so the
   * result is approximate. Returns how many of the prompt's tokens the slot then holds.
   */
  shiftChunks(prompt: readonly number[], minChunk: number): number {
    let kept = Math.min(commonPrefixLength(this.tokens, prompt), prompt.length - 1)
    if (this.memory.kind !== "plain" || !this.memory.shiftable) return kept
    const { tokens, sequence } = this
    const shared = this.sharedWith(this.#sharedLengths.keys())
    this.#unshareFrom(kept)
    for (let from = kept; from < tokens.length && kept < prompt.length - 1; ) {
      let run = 0
      while (kept + run < prompt.length - 1 && tokens[from + run] === prompt[kept + run]) run++
      // A cell has one position, so one that another slot holds too cannot move.
      const moves = run >= minChunk && from >= shared
      if (moves) {
        sequence.remove(kept, from)
        sequence.shift(from, from + run, kept - from)
        this.shiftedFrom = Math.min(this.shiftedFrom, kept)
        kept += run
      }
      from += moves ? run : 1
    }
    sequence.remove(kept)
    this.tokens = prompt.slice(0, kept)
    return kept
  }

  /** `fill` puts the state of these tokens into the emptied sequence. It is given the position that follows them. */
  async #replace(tokens: readonly number[], fill: (end: number) => Promise<void>): Promise<void> {
    this.clear()
    this.append(tokens)
    await fill(this.position).catch((error: unknown) => {
      this.clear()
      throw error
    })
  }

  /** Updates its records after the sequence has lost the tokens from this position on. */
  #forgetFrom(length: number): void {
    this.#sharedPositions = length - this.positionAt(length)
    this.tokens.length = length
    if (length <= this.shiftedFrom) this.shiftedFrom = Number.POSITIVE_INFINITY
    if (length < this.unsavedSystem) this.unsavedSystem = 0
    this.#dropCheckpoints((checkpoint) => checkpoint.length > length || length === 0)
    this.#unshareFrom(length)
  }

  #unshareFrom(length: number): void {
    for (const [other, shared] of this.#sharedLengths) this.#setShared(other, Math.min(shared, length))
  }

  #setShared(other: Slot, length: number): void {
    if (other === this) return
    this.#sharedLengths.set(other, length)
    other.#sharedLengths.set(this, length)
  }

  #checkpointAt(length: number): Checkpoint | undefined {
    return this.#checkpoints.find((checkpoint) => checkpoint.length === length)?.state
  }

  /**
   * Whether a file of the current state also serves for this length. With a sliding window or a recurrent state, only
   * for the full length.
   */
  #savesWhole(length: number): boolean {
    return this.memory.kind === "plain" || length === this.tokens.length
  }

  /** Whether it can be rewound to this length without a checkpoint. */
  #canTruncate(length: number): boolean {
    if (this.memory.kind === "plain" || length === this.tokens.length) return true
    if (this.memory.kind === "recurrent") return false
    return this.sequence.oldestPosition() <= Math.max(0, this.positionAt(length) - this.memory.size)
  }

  #dropCheckpoints(matches: (checkpoint: SlotCheckpoint) => boolean): void {
    for (const checkpoint of this.#checkpoints.filter(matches))
      if (--checkpoint.references === 0) checkpoint.state.dispose()
    this.#checkpoints = this.#checkpoints.filter((checkpoint) => !matches(checkpoint))
  }
}
