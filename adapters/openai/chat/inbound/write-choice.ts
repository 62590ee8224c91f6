import type { ReasoningPart, ToolCallPart } from "../../../internal/parts.js"
import type { InternalRequest } from "../../../internal/request.js"
import type { Finish, TokenLogprob } from "../../../internal/response.js"
import { sealCall } from "../../../seals/call-capsule.js"
import { PendingReasoning } from "../../../seals/seals.js"
import { writeLogprobs } from "../../../shared/logprobs.js"
import { isObject } from "../../../util/json.js"
import type { ReplyContext } from "../../../wire.js"
import { FINISH_NAMES } from "../../shared/finish.js"
import { writeCall } from "../assistant-message.js"
import type { ReplyChoice, ThinkingFields, ToolCall } from "../types.js"

// What streamed and unary chat replies share.

/** Thinking, in the field that this client reads it from. */
export function writeThinking({ delivery }: InternalRequest, text: string | undefined): ThinkingFields {
  return delivery.thinkingField === "reasoning_text" ? { reasoning_text: text } : { reasoning_content: text }
}

export function writeChoiceLogprobs(tokens: TokenLogprob[] | undefined): ReplyChoice["logprobs"] {
  return tokens ? { content: writeLogprobs(tokens), refusal: null } : null
}

export function writeFinishReason(
  { reason }: Finish,
  request: InternalRequest,
): ReplyChoice["finish_reason"] {
  return reason === "tool-calls" && request.delivery.variant === "functions"
    ? "function_call"
    : FINISH_NAMES[reason]
}

/** Writes one choice's tool calls. Each carries the seals that the provider will need on the next turn. */
export class CallWriter {
  readonly #reasoning = new PendingReasoning()
  #count = 0

  constructor(
    private readonly request: InternalRequest,
    private readonly context: ReplyContext,
  ) {}

  /** Keeps sealed thinking for the next call to carry. */
  addReasoning({ text, seal }: ReasoningPart): void {
    if (seal) this.#reasoning.add(text, seal)
  }

  /**
   * The call and its index. The old `functions` form has room for one call, so there a later one gives
   * `undefined`.
   */
  write(call: ToolCallPart): { index: number; wire: ToolCall } | undefined {
    const index = this.#count++
    if (index > 0 && this.request.delivery.variant === "functions") {
      this.context.losses.add("reply.function_call", "dropped", "unsupported-field")
      return undefined
    }
    const wire = writeCall(call)
    const { id, extra_content } = sealCall(call.id, this.#reasoning.take(call.seal), this.context)
    const providerContent = isObject(wire.extra_content) ? wire.extra_content : undefined
    return {
      index,
      wire: {
        ...wire,
        id,
        extra_content: extra_content ? { ...providerContent, ...extra_content } : providerContent,
      },
    }
  }
}
