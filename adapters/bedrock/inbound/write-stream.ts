import type { ProxyError } from "../../internal/errors.js"
import type { OutputPart } from "../../internal/parts.js"
import type { InternalRequest } from "../../internal/request.js"
import type { EventSink, EventWriter } from "../../stream/event-stream.js"
import { type SequencedChunk, sequenced } from "../../stream/sequencer.js"
import { verbatim } from "../../util/vendor-types.js"
import type { ReplyContext } from "../../wire.js"
import { writeFinish } from "../finish.js"
import { BEDROCK } from "../protocol.js"
import type { BlockStart, Delta, StreamEvent } from "../types.js"
import { errorEvent } from "./write-error.js"
import { carrierSignature, sealFields, writeMetadata } from "./write-reply.js"

function deltaOf({ type }: OutputPart, text: string): Delta {
  if (type === "tool-call") return { toolUse: { input: text } }
  return type === "reasoning" ? { reasoningContent: { text } } : { text }
}

/** Only a tool's block has an event for its start. Text and thinking begin with their first delta. */
export class ConverseEventWriter implements EventWriter {
  readonly write = sequenced((chunk) => this.#write(chunk))
  #contentBlockIndex = 0
  #blockOpen = false

  constructor(
    private readonly sink: EventSink<StreamEvent>,
    _: InternalRequest,
    private readonly context: ReplyContext,
  ) {}

  fail(error: ProxyError): void {
    this.sink.send(verbatim(errorEvent(error)))
  }

  #write(chunk: SequencedChunk): void {
    switch (chunk.type) {
      case "start":
        return this.sink.send({ messageStart: { role: "assistant" } })
      case "part-start":
        return this.#startPart(chunk.part)
      case "part-delta":
        return this.#append(deltaOf(chunk.part, chunk.delta))
      case "part-event":
        if (chunk.protocol === BEDROCK) this.#append(verbatim(chunk.event))
        return
      case "part-end":
        return this.#endPart(chunk.part)
      case "finish":
        return this.sink.send({ messageStop: writeFinish(chunk.finish) })
      case "end":
        return this.sink.send({ metadata: writeMetadata(chunk) })
    }
  }

  #startPart(part: OutputPart): void {
    if (part.type === "native" && part.protocol === BEDROCK) this.#start(verbatim(part.value))
    if (part.type !== "tool-call") return
    const signature = carrierSignature(part, this.context.losses)
    if (signature) {
      this.#append({ reasoningContent: { signature } })
      this.#stop()
    }
    this.#start({ toolUse: { toolUseId: part.id, name: part.name } })
  }

  #endPart(part: OutputPart): void {
    if (part.type === "text") carrierSignature(part, this.context.losses)
    if (part.type === "reasoning" && (part.text || part.seal))
      this.#append({ reasoningContent: sealFields(part, this.context.losses) })
    this.#stop()
  }

  #start(start: BlockStart): void {
    this.#blockOpen = true
    this.sink.send({ contentBlockStart: { contentBlockIndex: this.#contentBlockIndex, start } })
  }

  #append(delta: Delta): void {
    this.#blockOpen = true
    this.sink.send({ contentBlockDelta: { contentBlockIndex: this.#contentBlockIndex, delta } })
  }

  #stop(): void {
    if (this.#blockOpen)
      this.sink.send({ contentBlockStop: { contentBlockIndex: this.#contentBlockIndex++ } })
    this.#blockOpen = false
  }
}
