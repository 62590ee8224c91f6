import type { ErrorResponse } from "ollama"
import type { ProxyError } from "../../internal/errors.js"
import type { InternalRequest } from "../../internal/request.js"
import type { Choice } from "../../internal/response.js"
import type { EventSink, EventWriter } from "../../stream/event-stream.js"
import { type SequencedChunk, sequenced } from "../../stream/sequencer.js"
import type { ReplyContext } from "../../wire.js"
import type { ReplyLine } from "../types.js"
import { imagesOf, LineWriter } from "./write-reply.js"

export class OllamaEventWriter implements EventWriter {
  readonly write = sequenced((chunk) => {
    const line = this.#lineFor(chunk)
    if (line) this.sink.send(line)
  })
  readonly #lines: LineWriter
  #ending: Pick<Choice, "finish" | "logprobs"> = { finish: { reason: "stop" } }

  constructor(
    private readonly sink: EventSink<ReplyLine | ErrorResponse>,
    request: InternalRequest,
    context: ReplyContext,
  ) {
    this.#lines = new LineWriter(request, context)
  }

  fail(error: ProxyError): void {
    this.sink.send({ error: error.message })
  }

  /** Zed refuses a blank line, so this sends a complete line with no text. */
  keepAlive(): void {
    this.sink.send(this.#lines.line({}))
  }

  #lineFor(chunk: SequencedChunk): ReplyLine | undefined {
    const lines = this.#lines
    if (chunk.type === "finish") this.#ending = chunk
    if (chunk.type === "end")
      return lines.lastLine({ logprobs: this.#ending.logprobs }, this.#ending.finish, chunk)
    const calls = chunk.type === "part-end" ? lines.callsIn(chunk.part) : []
    if (calls.length > 0) return lines.line({ calls })
    const images = chunk.type === "part-end" ? imagesOf(chunk.part) : []
    if (images.length > 0) return lines.line({ images })
    if (chunk.type !== "part-delta" || chunk.part.type === "tool-call") return undefined
    const { part, delta, logprobs } = chunk
    return lines.line(part.type === "reasoning" ? { thinking: delta, logprobs } : { text: delta, logprobs })
  }
}
