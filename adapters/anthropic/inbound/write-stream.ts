import type { StreamFormatter } from "../../base.js"
import type { ProxyError } from "../../internal/errors.js"
import { withExtra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { OutputPart } from "../../internal/parts.js"
import type { InternalRequest } from "../../internal/request.js"
import type { Finish, StreamChunk } from "../../internal/response.js"
import { type SequencedChunk, Sequencer } from "../../stream/sequencer.js"
import type { JsonObject } from "../../util/json.js"
import { sseEvent } from "../../wire.js"
import { writeFinish } from "../finish.js"
import { ANTHROPIC } from "../protocol.js"
import { writeUsage } from "../usage.js"
import { writeError } from "./write-error.js"
import { carrierBlock, messageHead, writeReplyBlock } from "./write-reply.js"

function emptyBlock(part: OutputPart): JsonObject {
  if (part.type === "native") return part.value
  const block =
    part.type === "tool-call"
      ? { type: "tool_use", id: part.id, name: part.name, input: {} }
      : part.type === "reasoning"
        ? { type: "thinking", thinking: "", signature: "" }
        : { type: "text", text: "" }
  return withExtra(ANTHROPIC, block, part.extra)
}

function deltaOf(part: OutputPart, text: string): JsonObject {
  if (part.type === "tool-call") return { type: "input_json_delta", partial_json: text }
  return part.type === "reasoning" ? { type: "thinking_delta", thinking: text } : { type: "text_delta", text }
}

export class AnthropicStreamFormatter implements StreamFormatter {
  readonly contentType = "text/event-stream"
  readonly #sequencer = new Sequencer((chunk) => this.#format(chunk))
  #index = -1
  /** A block opens with its first delta, so that a part which stays empty leaves no empty block. */
  #open = false
  #finish: Finish = { reason: "stop" }

  constructor(
    private readonly request: InternalRequest,
    private readonly losses: Losses,
  ) {}

  formatStreamChunk(chunk: StreamChunk): string {
    return "choice" in chunk && chunk.choice > 0 ? "" : this.#sequencer.push(chunk)
  }

  #format(chunk: SequencedChunk): string {
    switch (chunk.type) {
      case "start": {
        const usage = writeUsage(chunk.usage)
        const message = {
          ...messageHead(this.request),
          content: [],
          stop_reason: null,
          stop_sequence: null,
          usage,
        }
        return sseEvent({ type: "message_start", message: withExtra(ANTHROPIC, message, chunk.extra) })
      }
      case "part-start": {
        const { part } = chunk
        const eager = part.type === "tool-call" || (part.type === "native" && part.protocol === ANTHROPIC)
        return eager ? this.#carry(part) + this.#start(emptyBlock(part)) : ""
      }
      case "part-delta":
        return this.#ensureOpen(chunk.part) + this.#delta(deltaOf(chunk.part, chunk.delta))
      case "part-event":
        return chunk.protocol === ANTHROPIC ? this.#ensureOpen(chunk.part) + this.#delta(chunk.event) : ""
      case "part-end":
        return this.#end(chunk.part)
      case "finish":
        this.#finish = chunk.finish
        return ""
      case "end": {
        const event = { delta: writeFinish(this.#finish), usage: writeUsage(chunk.usage) }
        return sseEvent({ type: "message_delta", ...withExtra(ANTHROPIC, event, chunk.extra) })
      }
      case "annotation":
        return ""
    }
  }

  #end(part: OutputPart): string {
    if (part.type !== "reasoning") return this.#stop() + (part.type === "text" ? this.#carry(part) : "")
    const block = writeReplyBlock(part, this.losses)
    if (!block) return ""
    if (block.type !== "thinking") return this.#start(block) + this.#stop()
    return (
      this.#ensureOpen(part) +
      this.#delta({ type: "signature_delta", signature: block.signature }) +
      this.#stop()
    )
  }

  #carry(part: OutputPart): string {
    const carrier = carrierBlock(part, this.request, this.losses)
    if (!carrier) return ""
    const { signature, ...block } = carrier
    return (
      this.#start({ ...block, signature: "" }) +
      this.#delta({ type: "signature_delta", signature }) +
      this.#stop()
    )
  }

  #ensureOpen(part: OutputPart): string {
    return this.#open ? "" : this.#start(emptyBlock(part))
  }

  #start(block: JsonObject): string {
    this.#open = true
    return sseEvent({ type: "content_block_start", index: ++this.#index, content_block: block })
  }

  #delta(delta: JsonObject): string {
    return sseEvent({ type: "content_block_delta", index: this.#index, delta })
  }

  #stop(): string {
    if (!this.#open) return ""
    this.#open = false
    return sseEvent({ type: "content_block_stop", index: this.#index })
  }

  formatStreamEnd(): string {
    return sseEvent({ type: "message_stop" })
  }

  formatStreamError(error: ProxyError): string {
    return sseEvent(writeError(error))
  }

  keepAlive(): string {
    return sseEvent({ type: "ping" })
  }
}
