import { withExtra } from "../../../internal/extra.js"
import type { ReasoningPart, ToolCallPart } from "../../../internal/parts.js"
import type { InternalRequest } from "../../../internal/request.js"
import type { Finish, TokenLogprob } from "../../../internal/response.js"
import { sealCall } from "../../../seals/call-capsule.js"
import { Courier } from "../../../seals/seals.js"
import { writeLogprobs } from "../../../shared/logprobs.js"
import { isObject, type JsonObject } from "../../../util/json.js"
import type { ReplyContext } from "../../../wire.js"
import { FINISH_NAMES } from "../../shared/finish.js"
import { CHAT } from "../../shared/protocol.js"
import { writeCall } from "../assistant-message.js"

// What streamed and unary chat replies share.

export function thinkingField({ delivery }: InternalRequest): string {
  return delivery.thinkingField ?? "reasoning_content"
}

export function writeChoiceLogprobs(tokens: TokenLogprob[] | undefined): JsonObject | null {
  return tokens ? { content: writeLogprobs(tokens), refusal: null } : null
}

export function withFinish(choice: JsonObject, finish: Finish, request: InternalRequest): JsonObject {
  const legacy = finish.reason === "tool-calls" && request.delivery.variant === "functions"
  return withExtra(
    CHAT,
    { ...choice, finish_reason: legacy ? "function_call" : FINISH_NAMES[finish.reason] },
    finish.extra,
  )
}

/** Writes one choice's tool calls, each carrying the seals that its next turn needs. */
export class CallWriter {
  readonly #courier = new Courier()
  #count = 0

  constructor(
    private readonly request: InternalRequest,
    private readonly context: ReplyContext,
  ) {}

  note({ text, seal }: ReasoningPart): void {
    if (seal) this.#courier.add(text, seal)
  }

  /** The call and its position, or `undefined` for a call that the old `functions` form has no room for. */
  write(call: ToolCallPart): { index: number; wire: JsonObject } | undefined {
    const index = this.#count++
    if (index > 0 && this.request.delivery.variant === "functions") {
      this.context.losses.add("reply.function_call", "dropped", "unsupported-field")
      return undefined
    }
    const wire = writeCall(call)
    const { id, extra_content } = sealCall(call.id, this.#courier.take(call.seal), this.context)
    const theirs = isObject(wire.extra_content) ? wire.extra_content : undefined
    return {
      index,
      wire: { ...wire, id, extra_content: extra_content ? { ...theirs, ...extra_content } : theirs },
    }
  }
}
