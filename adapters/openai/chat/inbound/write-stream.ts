import { withExtra } from "../../../internal/extra.js"
import type { OutputPart } from "../../../internal/parts.js"
import type { InternalRequest } from "../../../internal/request.js"
import type { ChunkOf, TokenLogprob } from "../../../internal/response.js"
import { verbatim } from "../../../util/vendor-types.js"
import type { ReplyContext } from "../../../wire.js"
import { replyHead } from "../../shared/inbound/write-head.js"
import { type ChoiceChunk, ChoiceEventWriter, type ChoiceSink } from "../../shared/inbound/write-stream.js"
import { CHAT } from "../../shared/protocol.js"
import { reasoningDetails } from "../assistant-message.js"
import type { Delta, StreamChoice, ToolCallDelta } from "../types.js"
import { CallWriter, writeChoiceLogprobs, writeFinishReason, writeThinking } from "./write-choice.js"

interface OpenPart {
  part: OutputPart
  /** The thinking so far, which a sealed call must carry. */
  thinking: string
  callIndex?: number
}

interface ChoiceState {
  parts: OpenPart[]
  calls: CallWriter
}

export class ChatEventWriter extends ChoiceEventWriter<StreamChoice> {
  readonly #choices: ChoiceState[] = []

  constructor(
    sink: ChoiceSink<StreamChoice>,
    request: InternalRequest,
    private readonly context: ReplyContext,
  ) {
    super(sink, request, replyHead(request, "chat.completion.chunk"))
  }

  protected override start(): void {
    this.#openChoice(0)
  }

  protected writeChoiceChunk(chunk: ChoiceChunk): void {
    const { choice } = chunk
    const state = this.#choices[choice] ?? this.#openChoice(choice)
    if (chunk.type === "finish") return this.#sendFinish(chunk)
    if (chunk.type === "part-start") return this.#sendDelta(choice, this.#startPart(state, chunk))
    const open = state.parts[chunk.index]
    if (open && chunk.type === "part-end") this.#sendDelta(choice, this.#endPart(state, open, chunk))
    if (open && chunk.type === "part-delta")
      this.#sendDelta(choice, this.#append(open, chunk.delta), chunk.logprobs)
  }

  protected emptyChoice(): StreamChoice {
    return { index: 0, delta: {}, logprobs: null, finish_reason: null }
  }

  /** The first event of a choice holds the role. */
  #openChoice(choice: number): ChoiceState {
    const state = { parts: [], calls: new CallWriter(this.request, this.context) }
    this.#choices[choice] = state
    this.#sendDelta(choice, { role: "assistant", content: "" })
    return state
  }

  #startPart(state: ChoiceState, { part, index }: ChunkOf<"part-start">): Delta | undefined {
    const call = part.type === "tool-call" ? state.calls.write(part) : undefined
    state.parts[index] = { part, thinking: "", callIndex: call?.index }
    return call && this.#callDelta({ index: call.index, ...call.wire })
  }

  #append(open: OpenPart, text: string): Delta | undefined {
    const { part, callIndex: index } = open
    switch (part.type) {
      case "text":
        return { content: text }
      case "refusal":
        return { refusal: text }
      case "reasoning":
        open.thinking += text
        return writeThinking(this.request, text)
      case "tool-call":
        if (index === undefined) return undefined
        return this.#callDelta(
          part.custom ? { index, custom: { input: text } } : { index, function: { arguments: text } },
        )
      case "native":
        return undefined
    }
  }

  #endPart(
    state: ChoiceState,
    { part, thinking }: OpenPart,
    { seal, value }: ChunkOf<"part-end">,
  ): Delta | undefined {
    if (part.type === "native") return part.protocol === CHAT ? verbatim(value ?? part.value) : undefined
    if (part.type !== "reasoning") return undefined
    const whole = { ...part, text: thinking, seal }
    state.calls.addReasoning(whole)
    const details = reasoningDetails([whole])
    return details ? { reasoning_details: details } : undefined
  }

  #callDelta(call: ToolCallDelta): Delta {
    return this.request.delivery.variant === "functions"
      ? { function_call: call.function }
      : { tool_calls: [call] }
  }

  #sendDelta(index: number, delta: Delta | undefined, logprobs?: TokenLogprob[]): void {
    if (delta) this.sendChoice({ index, delta, logprobs: writeChoiceLogprobs(logprobs), finish_reason: null })
  }

  #sendFinish({ choice, finish, logprobs }: ChunkOf<"finish">): void {
    const wire: StreamChoice = {
      index: choice,
      delta: {},
      logprobs: writeChoiceLogprobs(logprobs),
      finish_reason: writeFinishReason(finish, this.request),
    }
    this.sendChoice(withExtra(CHAT, wire, finish.extra))
  }
}
