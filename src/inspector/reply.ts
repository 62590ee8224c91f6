import type { StreamChunk } from "../../adapters/internal/response.js"
import { streamedTextOf } from "../../adapters/stream/fold.js"
import type { ReplyPart, RequestSummary } from "./api.js"
import { CUT } from "./cut.js"

/** An answer as far as it has come. Unlike a `Fold`, it can be read before its end, and after a failure. */
export class PartialReply {
  readonly finishes: RequestSummary["finishes"] = {}
  /** In characters. */
  size = 0
  readonly #parts = new Map<number, Omit<ReplyPart, "text"> & { pieces: string[] }>()

  constructor(private readonly limit = Number.POSITIVE_INFINITY) {}

  get parts(): ReplyPart[] {
    return [...this.#parts.values()].map(({ pieces, ...part }) => ({ ...part, text: pieces.join("") }))
  }

  push(chunk: StreamChunk): void {
    if (chunk.type === "finish")
      this.finishes[chunk.choice] = { reason: chunk.finish.reason, stopSequence: chunk.finish.stopSequence }
    if ((chunk.type !== "part-delta" && chunk.type !== "part-start") || this.size > this.limit) return
    const place = chunk.choice * 2 ** 20 + chunk.index
    if (chunk.type === "part-start") {
      const { part, choice } = chunk
      this.#parts.set(place, {
        type: part.type,
        name: "name" in part ? part.name : undefined,
        choice,
        pieces: [],
      })
    }
    const text = chunk.type === "part-delta" ? chunk.delta : streamedTextOf(chunk.part)
    this.size += text.length || 1
    if (this.size <= this.limit) this.#parts.get(place)?.pieces.push(text)
    else this.#markCut(chunk.choice, place)
  }

  /** Joins each part's many small strings, which take far more memory than their text. */
  compact(): void {
    for (const part of this.#parts.values()) part.pieces = [part.pieces.join("")]
  }

  /** The other choices are cut off too, each in its last part. */
  #markCut(choice: number, place: number): void {
    const last = new Map([...this.#parts].map(([at, part]) => [part.choice, at])).set(choice, place)
    for (const at of last.values()) this.#parts.get(at)?.pieces.push(CUT)
  }
}
