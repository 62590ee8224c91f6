import { commonPrefixLength } from "../common-prefix.js"
import type { Checkpoint, ModelMemory, Sequence } from "../runners/runner.js"

interface SlotCheckpoint {
  length: number
  state: Checkpoint
  /** It is evicted last, because later prompts are likely to diverge here, as at the end of a system prompt. */
  important: boolean
  /** A fork shares its source's checkpoints. The last slot to drop one disposes of it. */
  references: number
}

const MAX_CHECKPOINTS = 6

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
  lastUsed = 0
  /** In order of length. */
  #checkpoints: SlotCheckpoint[] = []

  constructor(
    private readonly sequence: Sequence,
    private readonly memory: ModelMemory,
  ) {}

  get id(): number {
    return this.sequence.id
  }

  get lastCheckpointLength(): number {
    return this.#checkpoints.at(-1)?.length ?? 0
  }

  /** Whether some of its state is approximate. Such a state is never saved. */
  get isShifted(): boolean {
    return this.shiftedFrom < this.tokens.length
  }

  /** How many of a prompt's tokens it can provide. Never the last, which must be evaluated to get its logits. */
  reusableLength(prompt: readonly number[], owner: string, acceptShifted = false): number {
    if (owner !== this.owner) return 0
    const exact = acceptShifted ? Number.POSITIVE_INFINITY : this.shiftedFrom
    return this.rewindableTo(Math.min(commonPrefixLength(this.tokens, prompt), prompt.length - 1, exact))
  }

  /** The greatest length, up to this one, that it can be rewound to. */
  rewindableTo(length: number): number {
    if (this.#canTruncate(length)) return length
    return this.#checkpoints.findLast((checkpoint) => checkpoint.length <= length)?.length ?? 0
  }

  /** Rewinds to the wanted length or, if the model cannot, to the nearest shorter one. */
  async rewind(wanted: number): Promise<void> {
    const length = this.rewindableTo(Math.min(wanted, this.tokens.length))
    if (length === this.tokens.length) return
    const checkpoint = this.#checkpoints.find((candidate) => candidate.length === length)
    const rewound = this.#canTruncate(length)
      ? this.sequence.remove(length)
      : await checkpoint?.state.restore(this.id, length)
    if (!rewound || length === 0) return this.clear()
    this.tokens.length = length
    if (length <= this.shiftedFrom) this.shiftedFrom = Number.POSITIVE_INFINITY
    this.#dropCheckpoints((candidate) => candidate.length > length)
  }

  clear(): void {
    this.sequence.clear()
    this.tokens = []
    this.promptLength = 0
    this.shiftedFrom = Number.POSITIVE_INFINITY
    this.unsaved = false
    this.#dropCheckpoints(() => true)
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

  save(path: string): Promise<void> {
    return this.sequence.save(path, this.tokens)
  }

  /** A file holds no checkpoints. If it was just saved from `source`, this slot shares that one's. */
  load(path: string, tokens: readonly number[], source?: Slot): Promise<void> {
    return this.#replace(() => this.sequence.load(path, tokens), source)
  }

  /** Takes another slot's whole state, in memory. The runner must be able to copy. */
  copyFrom(source: Slot): Promise<void> {
    return this.#replace(async () => {
      await this.sequence.copyFrom?.(source.sequence, source.tokens.length)
      return [...source.tokens]
    }, source)
  }

  /** Saves the state as it was at an earlier length. The current state waits in `tempPath`, and is then put back. */
  async saveAt(length: number, path: string, tempPath: string): Promise<void> {
    if (length === this.tokens.length) return this.save(path)
    const { promptLength } = this
    const tokens = [...this.tokens]
    await this.save(tempPath)
    const retained = this.#retainCheckpoints()
    try {
      await this.rewind(length)
      await this.save(path)
    } finally {
      await this.load(tempPath, tokens).finally(() => {
        this.#checkpoints = this.tokens.length > 0 ? retained : []
      })
      this.promptLength = promptLength
    }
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
    for (let from = kept; from < tokens.length && kept < prompt.length - 1; ) {
      let run = 0
      while (kept + run < prompt.length - 1 && tokens[from + run] === prompt[kept + run]) run++
      if (run >= minChunk) {
        sequence.remove(kept, from)
        sequence.shift(from, from + run, kept - from)
        this.shiftedFrom = Math.min(this.shiftedFrom, kept)
        kept += run
      }
      from += run >= minChunk ? run : 1
    }
    sequence.remove(kept)
    this.tokens = prompt.slice(0, kept)
    return kept
  }

  /** `fill` puts a state into the emptied sequence, and returns its tokens. */
  async #replace(fill: () => Promise<number[]>, source?: Slot): Promise<void> {
    const shared = source ? source.#retainCheckpoints() : []
    this.clear()
    this.#checkpoints = shared
    try {
      this.tokens = await fill()
    } catch (error) {
      this.clear()
      throw error
    }
  }

  /** Whether it can be rewound to this length without a checkpoint. */
  #canTruncate(length: number): boolean {
    if (this.memory.kind === "plain" || length === this.tokens.length) return true
    if (this.memory.kind === "recurrent") return false
    return this.sequence.oldestPosition() <= Math.max(0, length - this.memory.size)
  }

  #retainCheckpoints(): SlotCheckpoint[] {
    for (const checkpoint of this.#checkpoints) checkpoint.references++
    return [...this.#checkpoints]
  }

  #dropCheckpoints(matches: (checkpoint: SlotCheckpoint) => boolean): void {
    for (const checkpoint of this.#checkpoints.filter(matches))
      if (--checkpoint.references === 0) checkpoint.state.dispose()
    this.#checkpoints = this.#checkpoints.filter((checkpoint) => !matches(checkpoint))
  }
}
