import type { OutputPart } from "../internal/parts.js"
import type { ChunkOf, StreamChunk } from "../internal/response.js"
import { completePart } from "./fold.js"

type PartChunk = ChunkOf<"part-start" | "part-delta" | "part-event" | "part-end">

/** A chunk, with the part that it belongs to: as it started, and whole at its end. */
export type SequencedChunk = Exclude<StreamChunk, PartChunk> | (PartChunk & { part: OutputPart })

interface Lane {
  /** The part that may pass. Chunks of later parts wait until it ends. */
  current: number
  waiting: Map<number, PartChunk[]>
  part?: OutputPart
  body: string
}

/** Puts interleaved parts one after another, for protocols in which only one can be open. */
export class Sequencer {
  readonly #lanes = new Map<number, Lane>()

  constructor(private readonly format: (chunk: SequencedChunk) => string) {}

  /** The text of the chunks that may now pass. */
  push(chunk: StreamChunk): string {
    if (!("index" in chunk)) return this.format(chunk)
    const lane: Lane = this.#lanes.get(chunk.choice) ?? { current: 0, waiting: new Map(), body: "" }
    this.#lanes.set(chunk.choice, lane)
    if (chunk.index !== lane.current) {
      const queue = lane.waiting.get(chunk.index) ?? []
      lane.waiting.set(chunk.index, queue)
      queue.push(chunk)
      return ""
    }
    let text = this.format(pass(lane, chunk))
    for (let queue = lane.waiting.get(lane.current); queue; queue = lane.waiting.get(lane.current)) {
      lane.waiting.delete(lane.current)
      for (const waited of queue) text += this.format(pass(lane, waited))
    }
    return text
  }
}

function pass(lane: Lane, chunk: PartChunk): SequencedChunk {
  if (chunk.type === "part-start") {
    lane.part = chunk.part
    lane.body = ""
  }
  if (!lane.part) throw new Error(`A ${chunk.type} chunk came before its part's start`)
  if (chunk.type === "part-delta") {
    // Spelled out, since a spread would be a tenth of what each token costs.
    const { type, choice, index, delta, logprobs } = chunk
    lane.body += delta
    return { type, choice, index, delta, logprobs, part: lane.part }
  }
  if (chunk.type !== "part-end") return { ...chunk, part: lane.part }
  lane.current++
  return { ...chunk, part: completePart(lane.part, lane.body, chunk) }
}
