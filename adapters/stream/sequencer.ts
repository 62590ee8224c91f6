import type { OutputPart } from "../internal/parts.js"
import type { ChunkOf, StreamChunk } from "../internal/response.js"
import { completePart } from "./fold.js"

type PartChunk = ChunkOf<"part-start" | "part-delta" | "part-event" | "part-end">

/** A chunk with the part that it belongs to. That part is complete in a `part-end`, and empty before. */
export type SequencedChunk = Exclude<StreamChunk, PartChunk> | (PartChunk & { part: OutputPart })

interface ChoiceState {
  /** The index of the part that is being sent. Chunks of later parts wait until it ends. */
  current: number
  waiting: Map<number, PartChunk[]>
  part?: OutputPart
  body: string
}

/**
 * Puts interleaved parts one after another, for protocols in which only one can be open at a time. Most of those
 * have room for one answer, so choices from number `choiceCount` on are left out.
 */
export function sequenced(
  onChunk: (chunk: SequencedChunk) => void,
  choiceCount = 1,
): (chunk: StreamChunk) => void {
  const choices: ChoiceState[] = []
  return (chunk) => {
    if ("choice" in chunk && chunk.choice >= choiceCount) return
    if (!("index" in chunk)) return onChunk(chunk)
    const state: ChoiceState = choices[chunk.choice] ?? { current: 0, waiting: new Map(), body: "" }
    choices[chunk.choice] = state
    if (chunk.index !== state.current) {
      const queue = state.waiting.get(chunk.index) ?? []
      state.waiting.set(chunk.index, queue)
      queue.push(chunk)
      return
    }
    onChunk(advance(state, chunk))
    for (let queue = state.waiting.get(state.current); queue; queue = state.waiting.get(state.current)) {
      state.waiting.delete(state.current)
      for (const queued of queue) onChunk(advance(state, queued))
    }
  }
}

/** Records a chunk of the current part, and attaches that part to it. */
function advance(state: ChoiceState, chunk: PartChunk): SequencedChunk {
  if (chunk.type === "part-start") {
    state.part = chunk.part
    state.body = ""
  }
  if (!state.part) throw new Error(`A ${chunk.type} chunk came before its part's start`)
  if (chunk.type === "part-delta") {
    // The fields are listed because a spread here would add a tenth to the cost of each token.
    const { type, choice, index, delta, logprobs } = chunk
    state.body += delta
    return { type, choice, index, delta, logprobs, part: state.part }
  }
  if (chunk.type !== "part-end") return { ...chunk, part: state.part }
  state.current++
  return { ...chunk, part: completePart(state.part, state.body, chunk) }
}
