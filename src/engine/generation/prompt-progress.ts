import {
  PROMPT_PROGRESS,
  type PromptProgress,
  type StreamChunk,
} from "../../../adapters/internal/response.js"
import type { Slot } from "../cache/slot.js"

/** Tells a client that asked for it how much of its prompt has been read. */
export class ProgressReporter {
  readonly #beganAt = performance.now()
  readonly #cached: number
  #reported = -1

  constructor(
    private readonly slot: Slot,
    private readonly total: number,
  ) {
    this.#cached = Math.min(slot.tokens.length, total)
  }

  /**
   * A chunk, if there is progress since the last call. Once `answering`, the slot is not read, since another request
   * may have it.
   */
  take(answering: boolean): StreamChunk | undefined {
    const { slot, total } = this
    const processed = answering ? total : Math.min(slot.tokens.length, total)
    if (processed <= this.#reported) return undefined
    this.#reported = processed
    const time_ms = Math.round(performance.now() - this.#beganAt)
    const value: PromptProgress = { total, cache: this.#cached, processed, time_ms }
    return { type: "annotation", name: PROMPT_PROGRESS, value }
  }
}
