import { llamaFailure } from "./failures.js"
import type { HostBuffer } from "./host-buffer.js"
import { inBackground, type Library } from "./library.js"
import { CONSTANTS, type Pointer } from "./structs.js"

/** `partial` is the state of only those layers that cannot be truncated: the recurrent and sliding-window ones. */
export type StatePart = "whole" | "partial"

const FLAGS: Record<StatePart, number> = {
  whole: CONSTANTS.LLAMA_STATE_SEQ_FLAGS_NONE,
  partial: CONSTANTS.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY,
}

/** What a context remembers of each sequence: its KV cache, and its recurrent state. An `end` of -1 means all. */
export class SequenceMemory {
  /** Null for an encoder, which remembers nothing. */
  readonly #memory: Pointer<"llama_memory_i"> | null

  constructor(
    private readonly c: Library,
    private readonly context: Pointer<"llama_context">,
  ) {
    this.#memory = c.llama_get_memory(context)
  }

  get canShift(): boolean {
    return this.c.llama_memory_can_shift(this.#memory)
  }

  /** False if a recurrent state cannot go back that far. Nothing has changed then. */
  remove(sequence: number, start = 0, end = -1): boolean {
    return this.c.llama_memory_seq_rm(this.#memory, sequence, start, end)
  }

  /** Makes the first `length` tokens of one sequence part of another too. They take no more memory. */
  share(source: number, target: number, length: number): void {
    this.c.llama_memory_seq_cp(this.#memory, source, target, 0, length)
  }

  shift(sequence: number, start: number, end: number, delta: number): void {
    this.c.llama_memory_seq_add(this.#memory, sequence, start, end, delta)
  }

  oldestPosition(sequence: number): number {
    return this.c.llama_memory_seq_pos_min(this.#memory, sequence)
  }

  /** -1 if the sequence is empty. */
  newestPosition(sequence: number): number {
    return this.c.llama_memory_seq_pos_max(this.#memory, sequence)
  }

  stateBytes(sequence: number, part: StatePart): number {
    return this.c.llama_state_seq_get_size_ext(this.context, sequence, FLAGS[part])
  }

  /** Copies a sequence's state into a buffer of `stateBytes`, and returns that. */
  async read(sequence: number, part: StatePart, buffer: HostBuffer): Promise<HostBuffer> {
    const { c, context } = this
    const { address, bytes } = buffer
    if (await inBackground(c.llama_state_seq_get_data_ext, context, address, bytes, sequence, FLAGS[part]))
      return buffer
    throw await llamaFailure("llama.cpp could not hand over a state")
  }

  /** Replaces that part of a sequence's state. False if llama.cpp refuses it. The sequence must then be emptied. */
  async write(sequence: number, part: StatePart, { address, bytes }: HostBuffer): Promise<boolean> {
    const { c, context } = this
    return (
      (await inBackground(c.llama_state_seq_set_data_ext, context, address, bytes, sequence, FLAGS[part])) > 0
    )
  }
}
