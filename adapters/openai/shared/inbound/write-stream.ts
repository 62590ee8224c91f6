import type { ProxyError } from "../../../internal/errors.js"
import { extraFields, withExtra } from "../../../internal/extra.js"
import type { InternalRequest } from "../../../internal/request.js"
import { type ChunkOf, PROMPT_PROGRESS, type StreamChunk } from "../../../internal/response.js"
import type { EventSink, EventWriter } from "../../../stream/event-stream.js"
import { type Framing, SSE } from "../../../stream/framing.js"
import { verbatim } from "../../../util/vendor-types.js"
import { CHAT } from "../protocol.js"
import { measuredTimings } from "../timings.js"
import type { ErrorBody, ReplyBody, ReplyHead } from "../types.js"
import { writeUsage } from "../usage.js"
import { writeError } from "./write-error.js"
import { FINGERPRINT } from "./write-head.js"

export const SSE_WITH_DONE: Framing = { ...SSE, end: SSE.event("[DONE]") }

export type ChoiceChunk = Exclude<StreamChunk, { type: "start" | "annotation" | "end" }>

export type ChoiceSink<WireChoice> = EventSink<ReplyBody<WireChoice> | ErrorBody>

/** What chat and completion streams share: the same head on every event, and a usage event if asked for. */
export abstract class ChoiceEventWriter<WireChoice> implements EventWriter {
  // The JSON before and after an event's choice is the same for every token, so it is serialised once.
  #beforeChoice = ""
  #afterChoice: string
  /** The last finish waits for the end, since llama.cpp's clients read `timings` from a stream's last event. */
  #heldFinish?: ChoiceChunk

  constructor(
    private readonly sink: ChoiceSink<WireChoice>,
    protected readonly request: InternalRequest,
    private readonly head: ReplyHead,
  ) {
    this.#afterChoice = request.delivery.includeUsage ? '],"usage":null}' : "]}"
  }

  protected start?(): void
  protected abstract writeChoiceChunk(chunk: ChoiceChunk): void
  /** The first choice, with nothing new in it. */
  protected abstract emptyChoice(): WireChoice

  write(chunk: StreamChunk): void {
    if (chunk.type === "end") return this.#sendEnd(chunk)
    if (this.#heldFinish) this.#sendFinish()
    if (chunk.type === "finish") {
      this.#heldFinish = chunk
      return
    }
    if (chunk.type === "annotation") return this.#sendAnnotation(chunk)
    if (chunk.type !== "start") return this.writeChoiceChunk(chunk)
    this.head.system_fingerprint = verbatim(extraFields(CHAT, chunk.extra).system_fingerprint ?? FINGERPRINT)
    this.#beforeChoice = `${JSON.stringify(this.head).slice(0, -1)},"choices":[`
    this.start?.()
  }

  fail(error: ProxyError): void {
    this.#sendFinish()
    this.sink.send({ error: writeError(error) })
  }

  protected sendChoice(choice: WireChoice): void {
    this.sink.sendJson(this.#beforeChoice + JSON.stringify(choice) + this.#afterChoice)
  }

  /** NVIDIA Dynamo's clients read the SSE comment. The data is there because OpenAI's SDK needs a chunk in every event. */
  #sendAnnotation({ name, value }: ChunkOf<"annotation">): void {
    if (name === PROMPT_PROGRESS)
      return this.sink.send({ ...this.head, choices: [this.emptyChoice()], prompt_progress: verbatim(value) })
    this.sink.send({ ...this.head, choices: [], nvext: { [name]: value } }, name, JSON.stringify(value))
  }

  #sendFinish(): void {
    if (this.#heldFinish) this.writeChoiceChunk(this.#heldFinish)
    this.#heldFinish = undefined
  }

  #sendEnd(end: ChunkOf<"end">): void {
    const { includeUsage } = this.request.delivery
    const timings = measuredTimings(end)
    if (timings && !includeUsage) this.#afterChoice = `],"timings":${JSON.stringify(timings)}}`
    this.#sendFinish()
    if (!includeUsage || !end.usage) return
    const body = { ...this.head, choices: [], usage: writeUsage(end.usage), timings }
    this.sink.send(withExtra<ReplyBody<WireChoice>>(CHAT, body, end.extra))
  }
}
