import type { ProxyError } from "../../internal/errors.js"
import type { InternalRequest } from "../../internal/request.js"
import { type ChunkOf, PROMPT_PROGRESS, type StreamChunk } from "../../internal/response.js"
import type { EventSink, EventWriter } from "../../stream/event-stream.js"
import { verbatim } from "../../util/vendor-types.js"
import type { Answer, ErrorBody, TextDelta } from "../types.js"
import { writeError } from "./write-error.js"
import { writeAnswer, writeDelta } from "./write-reply.js"

export class LlamaCppEventWriter implements EventWriter {
  /** Finishes wait for the usage, which the last event of each answer holds. */
  readonly #finishes: ChunkOf<"finish">[] = []
  /** The parts that are not text, and so are not sent, as "choice index". */
  readonly #skipped = new Set<string>()

  constructor(
    private readonly sink: EventSink<TextDelta | Answer | ErrorBody>,
    private readonly request: InternalRequest,
  ) {}

  write(chunk: StreamChunk): void {
    if (chunk.type === "finish") this.#finishes.push(chunk)
    if (chunk.type === "annotation" && chunk.name === PROMPT_PROGRESS)
      this.sink.send({ ...writeDelta(0, "", undefined), prompt_progress: verbatim(chunk.value) })
    if (chunk.type === "part-start" && chunk.part.type !== "text")
      this.#skipped.add(`${chunk.choice} ${chunk.index}`)
    if (chunk.type === "part-delta" && !this.#skipped.has(`${chunk.choice} ${chunk.index}`))
      this.sink.send(writeDelta(chunk.choice, chunk.delta, chunk.logprobs))
    if (chunk.type !== "end") return
    for (const { choice, finish, logprobs } of this.#finishes)
      this.sink.send(writeAnswer(writeDelta(choice, "", logprobs), finish, chunk.usage, this.request.model))
  }

  fail(error: ProxyError): void {
    this.sink.send(writeError(error))
  }
}
