import type { OutputPart } from "../../../internal/parts.js"
import type { InternalRequest } from "../../../internal/request.js"
import type { ChunkOf, TokenLogprob } from "../../../internal/response.js"
import type { JsonObject } from "../../../util/json.js"
import type { ReplyContext } from "../../../wire.js"
import { replyHead } from "../../shared/inbound/write-head.js"
import { type ChoiceChunk, ChoiceStreamFormatter } from "../../shared/inbound/write-stream.js"
import { CHAT } from "../../shared/protocol.js"
import { reasoningDetails } from "../assistant-message.js"
import { CallWriter, thinkingField, withFinish, writeChoiceLogprobs } from "./write-choice.js"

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

const DELTA_FIELDS = { text: "content", refusal: "refusal" } as const

export class ChatStreamFormatter extends ChoiceStreamFormatter {
  readonly #choices: ChoiceState[] = []

  constructor(
    request: InternalRequest,
    private readonly context: ReplyContext,
  ) {
    super(request, replyHead(request, "chat.completion.chunk"))
  }

  protected formatStart(): string {
    return this.#open(0)
  }

  protected formatChoiceChunk(chunk: ChoiceChunk): string {
    const opening = this.#open(chunk.choice)
    const state = this.#choices[chunk.choice] as ChoiceState
    if (chunk.type === "finish") {
      const choice = { index: chunk.choice, delta: {}, logprobs: writeChoiceLogprobs(chunk.logprobs) }
      return opening + this.frame(withFinish(choice, chunk.finish, this.request))
    }
    if (chunk.type === "part-start") return opening + this.#delta(chunk.choice, this.#start(state, chunk))
    const open = state.parts[chunk.index]
    if (!open || chunk.type === "part-event") return ""
    if (chunk.type === "part-end") return this.#delta(chunk.choice, this.#end(state, open, chunk))
    return this.#delta(chunk.choice, this.#append(open, chunk.delta), chunk.logprobs)
  }

  /** A choice's first chunk holds the role. */
  #open(choice: number): string {
    if (this.#choices[choice]) return ""
    this.#choices[choice] = { parts: [], calls: new CallWriter(this.request, this.context) }
    return this.#delta(choice, { role: "assistant", content: "" })
  }

  #start(state: ChoiceState, { part, index }: ChunkOf<"part-start">): JsonObject | undefined {
    const call = part.type === "tool-call" ? state.calls.write(part) : undefined
    state.parts[index] = { part, thinking: "", callIndex: call?.index }
    return call && this.#callDelta(call.index, call.wire)
  }

  #append(open: OpenPart, delta: string): JsonObject | undefined {
    const { part, callIndex } = open
    if (part.type === "native") return undefined
    if (part.type === "reasoning") {
      open.thinking += delta
      return { [thinkingField(this.request)]: delta }
    }
    if (part.type !== "tool-call") return { [DELTA_FIELDS[part.type]]: delta }
    if (callIndex === undefined) return undefined
    return this.#callDelta(
      callIndex,
      part.custom ? { custom: { input: delta } } : { function: { arguments: delta } },
    )
  }

  #end(
    state: ChoiceState,
    { part, thinking }: OpenPart,
    { seal, value }: ChunkOf<"part-end">,
  ): JsonObject | undefined {
    if (part.type === "native") return part.protocol === CHAT ? (value ?? part.value) : undefined
    if (part.type !== "reasoning") return undefined
    const whole = { ...part, text: thinking, seal }
    state.calls.note(whole)
    const details = reasoningDetails([whole])
    return details && { reasoning_details: details }
  }

  #callDelta(index: number, wire: JsonObject): JsonObject {
    const legacy = this.request.delivery.variant === "functions"
    return legacy ? { function_call: wire.function } : { tool_calls: [{ index, ...wire }] }
  }

  #delta(index: number, delta: JsonObject | undefined, logprobs?: TokenLogprob[]): string {
    return delta
      ? this.frame({ index, delta, logprobs: writeChoiceLogprobs(logprobs), finish_reason: null })
      : ""
  }
}
