// All that the scheduler and the prefix cache know of llama.cpp. A runner evaluates tokens and holds their
// state. It makes no decisions: which tokens, in which sequence and when is up to its callers.

/** How a model stores its past tokens. This decides how far a sequence can be rewound. */
export type ModelMemory =
  /** Every layer attends to every token, so a sequence can be rewound to any length. */
  | { kind: "plain"; shiftable: boolean }
  /** Some layers keep only the last `size` tokens. Rewinding past what they still hold needs a checkpoint. */
  | { kind: "window"; size: number }
  /** Some layers keep one running state, as in hybrid models. Any rewinding needs a checkpoint. */
  | { kind: "recurrent" }

/** A copy of the state of a sequence's sliding-window or recurrent layers. */
export interface Checkpoint {
  /**
   * Rewinds a sequence to the length at which the checkpoint was taken. The sequence must start with the same
   * tokens, since the other layers are only truncated. False if that failed: the sequence must then be cleared.
   */
  restore(sequenceId: number, length: number): Promise<boolean>
  dispose(): void
}

/** One conversation's state in the KV cache. Its tokens stand at positions 0, 1, 2 and so on. */
export interface Sequence {
  readonly id: number
  clear(): void
  /** Removes the tokens from position `start` up to `end`, or else all the rest. False if the model cannot. */
  remove(start: number, end?: number): boolean
  /** Moves the tokens from `start` up to `end` by `delta` positions. The memory must be `shiftable`. */
  shift(start: number, end: number, delta: number): void
  /** The first position that the sliding-window layers still hold. */
  oldestPosition(): number
  checkpoint(): Promise<Checkpoint>
  /**
   * Copies the whole state of another sequence, which holds `length` tokens, into this empty one. It may run a batch.
   * Absent if the runner can copy only through a file.
   */
  copyFrom?(source: Sequence, length: number): Promise<void>
  /** Writes the state and its tokens to a file. */
  save(path: string, tokens: readonly number[]): Promise<void>
  /** Reads such a file into this sequence, which must be empty. Returns its tokens, which should be `expected`. */
  load(path: string, expected: readonly number[]): Promise<number[]>
}

/** The tokens that one batch appends to one sequence. */
export interface BatchEntry {
  sequenceId: number
  /** The position of the first token, which is the sequence's length. */
  position: number
  tokens: readonly number[]
  /** The indexes, in `tokens`, of those whose logits are wanted. */
  logitsAt: readonly number[]
}

/** Names the logits that follow one token of the last batch. It is valid until the next batch. */
export type LogitsRow = number

/** One model's context, as every runner presents it to the prefix cache. */
export interface RunnerContext {
  readonly memory: ModelMemory
  /** The most tokens that one sequence holds. */
  readonly contextSize: number
  readonly sequences: readonly Sequence[]
  /** Set if a sequence cannot be saved, and so cannot be copied, while a job is using it. */
  readonly locksBusySequences?: boolean
}

/** A context that is stepped one batch at a time. Its callers make one call at a time, and wait for it to finish. */
export interface Runner extends RunnerContext {
  /** The most tokens in one batch. */
  readonly batchSize: number
  readonly onCpu: boolean
  /**
   * Evaluates a batch, and returns each entry's rows of logits. The entries must be in the order of their
   * sequence ids, or llama.cpp evaluates them apart. After a failure, their sequences must be cleared.
   */
  decode(batch: readonly BatchEntry[]): Promise<LogitsRow[][]>
}
