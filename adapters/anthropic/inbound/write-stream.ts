import type { RawContentBlockDelta, ThinkingBlock } from "@anthropic-ai/sdk/resources/messages"
import type { ProxyError } from "../../internal/errors.js"
import { withExtra } from "../../internal/extra.js"
import { Losses } from "../../internal/losses.js"
import type { OutputPart, ReasoningPart } from "../../internal/parts.js"
import type { InternalRequest } from "../../internal/request.js"
import type { ChunkOf, Finish, StreamChunk } from "../../internal/response.js"
import { sealsIntoIds } from "../../seals/call-capsule.js"
import type { EventSink, EventWriter } from "../../stream/event-stream.js"
import { Fold } from "../../stream/fold.js"
import { type SequencedChunk, sequenced } from "../../stream/sequencer.js"
import { stringifyJson } from "../../util/json-numbers.js"
import { verbatim } from "../../util/vendor-types.js"
import type { ReplyContext } from "../../wire.js"
import { writeFinish } from "../finish.js"
import { ANTHROPIC } from "../protocol.js"
import type { MessageDeltaEvent, ReplyBlock, ReplyBody, StreamEvent } from "../types.js"
import { writeUsage } from "../usage.js"
import { writeError } from "./write-error.js"
import { carrierBlock, dropFinalSeal, replyHead, writeReply, writeReplyBlock } from "./write-reply.js"

function emptyBlock(part: OutputPart): ReplyBlock {
  if (part.type === "native") return verbatim(part.value)
  const block: ReplyBlock =
    part.type === "tool-call"
      ? { type: "tool_use", id: part.id, name: part.name, input: {} }
      : part.type === "reasoning"
        ? { type: "thinking", thinking: "", signature: "" }
        : { type: "text", text: "" }
  return withExtra(ANTHROPIC, block, part.extra)
}

/** This runs for every token, and serialising the text alone takes a third of the time of the whole event. */
function deltaJson(part: OutputPart, text: string): string {
  const json = JSON.stringify(text)
  if (part.type === "tool-call") return `{"type":"input_json_delta","partial_json":${json}}`
  if (part.type === "reasoning") return `{"type":"thinking_delta","thinking":${json}}`
  return `{"type":"text_delta","text":${json}}`
}

function signatureJson(signature: string): string {
  return JSON.stringify({ type: "signature_delta", signature } satisfies RawContentBlockDelta)
}

export class AnthropicEventWriter implements EventWriter {
  readonly #writeInOrder = sequenced((chunk) => this.#write(chunk))
  #index = -1
  #blockOpen = false
  /** They go out just before the next block, if there is one. */
  readonly #carriers: ThinkingBlock[] = []
  #finish: Finish = { reason: "stop" }
  /** Set for a turn of a thread, which is stored as the message that the chunks add up to. */
  readonly #fold?: Fold
  readonly #moveSeals?: (part: OutputPart) => OutputPart

  constructor(
    private readonly sink: EventSink<StreamEvent>,
    private readonly request: InternalRequest,
    private readonly context: ReplyContext,
  ) {
    this.#moveSeals = request.delivery.dropsThinking ? sealsIntoIds(context) : undefined
    this.#fold = context.turn && new Fold()
  }

  write(chunk: StreamChunk): void {
    this.#fold?.push(chunk)
    this.#writeInOrder(chunk)
  }

  end(): void {
    this.#send({ type: "message_stop" })
  }

  fail(error: ProxyError): void {
    this.#send(writeError(error))
  }

  keepAlive(): void {
    this.#send({ type: "ping" })
  }

  #write(chunk: SequencedChunk): void {
    switch (chunk.type) {
      case "start":
        return this.#startMessage(chunk)
      case "part-start":
        return this.#startPart(chunk.part)
      case "part-delta":
        return this.#append(chunk.part, deltaJson(chunk.part, chunk.delta))
      case "part-event":
        if (chunk.protocol === ANTHROPIC) this.#append(chunk.part, stringifyJson(chunk.event))
        return
      case "part-end":
        return this.#endPart(chunk.part)
      case "finish":
        this.#finish = chunk.finish
        return
      case "end":
        return this.#endMessage(chunk)
    }
  }

  #startMessage({ id, usage, extra }: ChunkOf<"start">): void {
    const message: ReplyBody = {
      ...replyHead(this.request, this.context, id),
      content: [],
      stop_reason: null,
      stop_sequence: null,
      usage: writeUsage(usage),
    }
    this.#send({ type: "message_start", message: withExtra(ANTHROPIC, message, extra) })
  }

  #endMessage({ usage, extra }: ChunkOf<"end">): void {
    if (this.#carriers.length > 0) dropFinalSeal(this.context.losses)
    const fields = withExtra<Omit<MessageDeltaEvent, "type">>(
      ANTHROPIC,
      { delta: writeFinish(this.#finish), usage: writeUsage(usage) },
      extra,
    )
    this.#send({ type: "message_delta", ...fields })
    if (this.#fold) writeReply(this.#fold.result(), this.request, { ...this.context, losses: new Losses() })
  }

  /** Text and thinking wait for their first delta, so that a part which stays empty leaves no empty block. */
  #startPart(part: OutputPart): void {
    const startsNow = part.type === "tool-call" || (part.type === "native" && part.protocol === ANTHROPIC)
    if (!startsNow) return
    const sent = this.#moveSeals?.(part) ?? part
    this.#holdCarrier(sent)
    this.#startBlock(emptyBlock(sent))
  }

  #endPart(part: OutputPart): void {
    if (part.type === "reasoning") return this.#endReasoning(part)
    this.#stopBlock()
    if (part.type === "text") this.#holdCarrier(part)
  }

  #endReasoning(part: ReasoningPart): void {
    this.#moveSeals?.(part)
    const block = writeReplyBlock(part, this.context.losses)
    if (!block) return this.#stopBlock()
    if (block.type === "thinking") this.#append(part, signatureJson(block.signature))
    else this.#startBlock(block)
    this.#stopBlock()
  }

  #holdCarrier(part: OutputPart): void {
    const carrier = carrierBlock(part, this.context.losses)
    if (carrier) this.#carriers.push(carrier)
  }

  #startBlock(block: ReplyBlock): void {
    for (const { signature } of this.#carriers.splice(0)) {
      this.#startBlock({ type: "thinking", thinking: "", signature: "" })
      this.#sendDelta(signatureJson(signature))
      this.#stopBlock()
    }
    this.#blockOpen = true
    this.#send({ type: "content_block_start", index: ++this.#index, content_block: block })
  }

  /** Adds to the open block. If there is none, it first starts the block of this part. */
  #append(part: OutputPart, delta: string): void {
    if (!this.#blockOpen) this.#startBlock(emptyBlock(part))
    this.#sendDelta(delta)
  }

  #sendDelta(delta: string): void {
    const json = `{"type":"content_block_delta","index":${this.#index},"delta":${delta}}`
    this.sink.sendJson(json, "content_block_delta")
  }

  #stopBlock(): void {
    if (this.#blockOpen) this.#send({ type: "content_block_stop", index: this.#index })
    this.#blockOpen = false
  }

  #send(event: StreamEvent): void {
    this.sink.send(event, event.type)
  }
}
