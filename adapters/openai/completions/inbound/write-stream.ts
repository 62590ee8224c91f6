import type { JsonObject } from "../../../util/json.js"
import { type ChoiceChunk, ChoiceStreamFormatter } from "../../shared/inbound/write-stream.js"
import { inVariant, writeChoice } from "./write-reply.js"

export class CompletionStreamFormatter extends ChoiceStreamFormatter {
  readonly #lengths: number[] = []
  readonly #textParts = new Set<string>()

  protected override frame(choice: JsonObject): string {
    return super.frame(inVariant(choice, this.request))
  }

  protected formatStart(): string {
    return ""
  }

  protected formatChoiceChunk(chunk: ChoiceChunk): string {
    const { choice } = chunk
    const length = this.#lengths[choice] ?? 0
    if (chunk.type === "finish")
      return this.frame(writeChoice(choice, "", length, chunk.logprobs, chunk.finish))
    const key = `${choice} ${chunk.index}`
    if (chunk.type === "part-start" && (chunk.part.type === "text" || chunk.part.type === "refusal"))
      this.#textParts.add(key)
    if (chunk.type !== "part-delta" || !this.#textParts.has(key)) return ""
    this.#lengths[choice] = length + chunk.delta.length
    return this.frame(writeChoice(choice, chunk.delta, length + chunk.delta.length, chunk.logprobs))
  }
}
