import type { InternalRequest } from "../../../internal/request.js"
import { type ChoiceChunk, ChoiceEventWriter, type ChoiceSink } from "../../shared/inbound/write-stream.js"
import type { ReplyChoice, TextChoice } from "../types.js"
import { completionHead, shapeForRoute, writeChoice } from "./write-reply.js"

export class CompletionEventWriter extends ChoiceEventWriter<ReplyChoice> {
  /** How much text each choice has sent. */
  readonly #lengths: number[] = []
  /** The parts whose deltas are sent, as "choice index". */
  readonly #textParts = new Set<string>()

  constructor(sink: ChoiceSink<ReplyChoice>, request: InternalRequest) {
    super(sink, request, completionHead(request))
  }

  protected writeChoiceChunk(chunk: ChoiceChunk): void {
    const { choice } = chunk
    const length = this.#lengths[choice] ?? 0
    if (chunk.type === "finish")
      return this.#send(writeChoice(choice, "", length, chunk.logprobs, chunk.finish))
    const key = `${choice} ${chunk.index}`
    if (chunk.type === "part-start" && (chunk.part.type === "text" || chunk.part.type === "refusal"))
      this.#textParts.add(key)
    if (chunk.type !== "part-delta" || !this.#textParts.has(key)) return
    this.#lengths[choice] = length + chunk.delta.length
    this.#send(writeChoice(choice, chunk.delta, length + chunk.delta.length, chunk.logprobs))
  }

  protected emptyChoice(): ReplyChoice {
    return shapeForRoute(writeChoice(0, "", 0), this.request)
  }

  #send(choice: TextChoice): void {
    this.sendChoice(shapeForRoute(choice, this.request))
  }
}
