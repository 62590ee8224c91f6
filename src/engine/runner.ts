import type { Logits } from "./sampling/logits.js"

// All that the scheduler and the prefix cache know of llama.cpp. A runner evaluates tokens and holds their
// state. It makes no decisions: which tokens, in which sequence and when is up to its callers.

/** How a model stores its past tokens. This decides how far a sequence can be rewound. */
export type ModelMemory =
  /** Every layer attends to every token, so a sequence can be rewound to any length. */
  | { kind: "plain"; shiftable: boolean }
  /** Some layers keep only the last `size` tokens. Rewinding past what they still hold needs a checkpoint. */
  | { kind: "window"; size: number }
  /**
   * Some layers keep one running state, as in hybrid models. Rewinding needs a checkpoint, except straight after a
   * batch that gave the sequence no more than `snapshots` + 1 tokens. All but the first of those can be removed.
   */
  | { kind: "recurrent"; snapshots: number }

/** A copy of the state of a sequence's sliding-window or recurrent layers. */
export interface Checkpoint {
  /**
   * Rewinds a sequence to the length at which the checkpoint was taken. The sequence must start with the same
   * tokens, since the other layers are only truncated. False if that failed: the sequence must then be cleared.
   */
  restore(sequenceId: number, length: number): Promise<boolean>
  dispose(): void
}

/**
 * One conversation's state in the KV cache. Its tokens stand at positions 0, 1, 2 and so on, but several tokens of an
 * image may share one. Every length here counts positions.
 */
export interface Sequence {
  readonly id: number
  clear(): void
  /** Removes the tokens from position `start` up to `end`, or else all the rest. False if the model cannot. */
  remove(start: number, end?: number): boolean
  /**
   * Moves the tokens from `start` up to `end` by `delta` positions. The memory must be `shiftable`, and the tokens
   * unshared.
   */
  shift(start: number, end: number, delta: number): void
  /** The first position that the sliding-window layers still hold. */
  oldestPosition(): number
  checkpoint(): Promise<Checkpoint>
  /**
   * Makes this empty sequence share the first `length` tokens of `source` in the KV cache. Unless the memory is plain,
   * that needs a checkpoint of this length.
   */
  fork(source: Sequence, length: number, checkpoint?: Checkpoint): Promise<void>
  /**
   * Saves the state as it was at `length`, which takes a checkpoint if the sequence cannot be truncated there.
   * Once this resolves, the sequence may change. The file is complete when `written` resolves too.
   */
  save(path: string, length: number, checkpoint?: Checkpoint): Promise<{ written: Promise<void> }>
  /** Reads a file that was saved at `length` into this sequence, which must be empty. */
  load(path: string, length: number): Promise<void>
}

/** The tokens that one batch appends to one sequence. */
export interface BatchEntry {
  sequenceId: number
  /** The position of the first token, which is the sequence's length. */
  position: number
  tokens: readonly number[]
  /** For how many of the last tokens the logits are wanted. */
  outputs: number
}

export interface DraftRequest {
  sequenceId: number
  /** The token that follows the sequence's, and has yet to be evaluated. */
  nextToken: number
  /** Picks the token that comes `ahead` tokens after that one. */
  guess(row: Logits, ahead: number): number
}

/** A model's multi-token prediction (MTP) layers, which guess its next tokens from its hidden states. */
export interface DraftLayers {
  /** While this is false they evaluate nothing, and so cost nothing. They lose the state that they had. */
  active: boolean
  /** Whether they have the hidden state of a sequence's last token. */
  canDraft(sequenceId: number): boolean
  /** Evaluates the tokens that they have not seen yet, so that this work is not timed as part of `draft`. */
  catchUp(): Promise<void>
  /** A draft of `depth` tokens for each request. It leaves the sequences as they were. */
  draft(requests: readonly DraftRequest[], depth: number): Promise<number[][]>
}

/** A PNG, JPEG or GIF of a request. */
export interface ImageFile {
  bytes: Buffer
  width: number
  height: number
  /** Its message, such as `messages[2]`. */
  path: string
}

export interface PlacedImage {
  file: ImageFile
  /** How many tokens lie between the previous image, or the prompt's start, and this one. */
  textLength: number
}

/** A part of an image that is encoded as a whole. Some models cut an image into many, and others take it as one. */
export interface ImageTile {
  /** Its tokens. */
  length: number
  /** How many positions they take. In Qwen's models, a tile of 30 × 20 tokens takes 30. */
  positions: number
  /** Encodes it, and appends it to a sequence. After a failure, the sequence must be cleared. */
  evaluate(sequenceId: number, position: number): Promise<void>
}

/** What an image becomes in a prompt: its tiles, and the tokens that frame them. */
export type ImageLayout = (number | ImageTile)[]

export interface ImageReader {
  /** Set if the model's projector cannot be used. It says why, and `layOut` refuses every image. */
  readonly obstacle?: string
  /** Takes all of a prompt's images, in order. */
  layOut(images: readonly PlacedImage[]): ImageLayout[]
}

/** One model's context, stepped one batch at a time. Its callers make one call at a time, and wait for it to finish. */
export interface Runner {
  readonly memory: ModelMemory
  /** The most tokens that one sequence holds. */
  readonly contextSize: number
  /** The most tokens of all sequences together, where shared ones count once. */
  readonly capacity: number
  readonly sequences: readonly Sequence[]
  /** The most tokens in one batch. */
  readonly batchSize: number
  /** The most rows of logits in one batch, and for one sequence. */
  readonly maxRows: { batch: number; sequence: number }
  readonly onCpu: boolean
  readonly draftLayers?: DraftLayers
  /** Set if the model has a projector. */
  readonly images?: ImageReader
  /**
   * Evaluates a batch in one pass over the weights, and returns each entry's rows of logits. The entries must be in
   * the order of their sequence ids and, if the memory is recurrent, equally long. After a failure, their sequences
   * must be cleared. `whileGpuWorks` is called only where a GPU does all the work, and must not use the runner.
   */
  decode(batch: readonly BatchEntry[], whileGpuWorks?: () => Promise<void>): Promise<Logits[][]>
}
