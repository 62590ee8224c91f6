import type { StreamFormatter } from "../../base.js"
import type { ProxyError } from "../../internal/errors.js"
import { withExtra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { InternalRequest } from "../../internal/request.js"
import type { StreamChunk, TokenLogprob } from "../../internal/response.js"
import { type SequencedChunk, Sequencer } from "../../stream/sequencer.js"
import type { JsonObject } from "../../util/json.js"
import { sseData } from "../../wire.js"
import { GEMINI } from "../protocol.js"
import { writeUsage } from "../usage.js"
import { PartWriter, replyHead, writeCandidate } from "./write-candidate.js"
import { errorResponse } from "./write-error.js"

export class GeminiStreamFormatter implements StreamFormatter {
  readonly contentType: string
  readonly #sequencer = new Sequencer((chunk) => this.#format(chunk))
  readonly #writers: PartWriter[] = []
  readonly #head: JsonObject
  readonly #asArray: boolean
  /** The finishes wait for the usage, which clients read from the same chunk. */
  readonly #finished: JsonObject[] = []
  #opened = false

  constructor(
    request: InternalRequest,
    private readonly losses: Losses,
  ) {
    this.#head = replyHead(request)
    this.#asArray = request.delivery.variant === "json-array"
    this.contentType = this.#asArray ? "application/json" : "text/event-stream"
  }

  formatStreamChunk(chunk: StreamChunk): string {
    return this.#sequencer.push(chunk)
  }

  #format(chunk: SequencedChunk): string {
    if (chunk.type === "end") {
      return this.#frame(
        withExtra(
          GEMINI,
          { candidates: this.#finished, usageMetadata: writeUsage(chunk.usage), ...this.#head },
          chunk.extra,
        ),
      )
    }
    if (!("choice" in chunk)) return ""
    const writer = this.#writers[chunk.choice] ?? new PartWriter(this.losses)
    this.#writers[chunk.choice] = writer
    if (chunk.type === "finish") {
      const [last = { text: "" }] = writer.leftover()
      this.#finished.push(writeCandidate(chunk.choice, [last], chunk.logprobs, chunk.finish))
    }
    if (chunk.type === "part-end") return this.#parts(chunk.choice, writer.rest(chunk.part, ""))
    if (chunk.type !== "part-delta" || chunk.part.type === "tool-call") return ""
    return this.#parts(chunk.choice, [writer.piece(chunk.part.type, chunk.delta)], chunk.logprobs)
  }

  #parts(choice: number, parts: JsonObject[], logprobs?: TokenLogprob[]): string {
    return parts.length > 0
      ? this.#frame({ candidates: [writeCandidate(choice, parts, logprobs)], ...this.#head })
      : ""
  }

  #frame(response: JsonObject): string {
    if (!this.#asArray) return sseData(response)
    const lead = this.#opened ? ",\r\n" : "["
    this.#opened = true
    return lead + JSON.stringify(response)
  }

  formatStreamEnd(): string {
    return this.#asArray ? "]" : ""
  }

  /** As Gemini does it: bare JSON. Google's SDK would take the same inside an event for an empty answer. */
  formatStreamError(error: ProxyError): string {
    const { body } = errorResponse(error)
    return this.#asArray ? `${this.#frame(body)}]` : `${JSON.stringify(body)}\n`
  }

  /** Gemini CLI dies on an SSE comment. */
  keepAlive(): string {
    return "\n"
  }
}
