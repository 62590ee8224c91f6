import type { FormatResponse } from "../../../base.js"
import { withExtra } from "../../../internal/extra.js"
import { joinReasoning, joinText, partsOf } from "../../../internal/parts.js"
import type { InternalRequest } from "../../../internal/request.js"
import type { Choice } from "../../../internal/response.js"
import type { JsonObject } from "../../../util/json.js"
import type { ReplyContext } from "../../../wire.js"
import { FINGERPRINT, replyHead } from "../../shared/inbound/write-head.js"
import { CHAT } from "../../shared/protocol.js"
import { measuredTimings } from "../../shared/timings.js"
import type { ReplyBody } from "../../shared/types.js"
import { writeUsage } from "../../shared/usage.js"
import { reasoningDetails } from "../assistant-message.js"
import type { ReplyChoice, ReplyMessage, ToolCall } from "../types.js"
import { CallWriter, writeChoiceLogprobs, writeFinishReason, writeThinking } from "./write-choice.js"

function writeMessage({ parts }: Choice, request: InternalRequest, context: ReplyContext): ReplyMessage {
  const writer = new CallWriter(request, context)
  const calls: ToolCall[] = []
  const native: JsonObject = {}
  for (const part of parts) {
    if (part.type === "reasoning") writer.addReasoning(part)
    const call = part.type === "tool-call" ? writer.write(part) : undefined
    if (call) calls.push(call.wire)
    if (part.type !== "native" || part.protocol !== CHAT) continue
    const [earlier, value] = [native[part.name], part.value[part.name]]
    native[part.name] = Array.isArray(earlier) ? earlier.concat(value) : value
  }
  const joined = (type: "text" | "refusal"): string => joinText(partsOf(parts, type), "")
  const refusal = joined("refusal") || null
  const legacy = request.delivery.variant === "functions"
  const [first] = calls
  const message: ReplyMessage = {
    role: "assistant",
    content: joined("text") || (calls.length > 0 || refusal ? null : ""),
    refusal,
    reasoning_details: reasoningDetails(parts),
    tool_calls: calls.length > 0 && !legacy ? calls : undefined,
    function_call: legacy && first && "function" in first ? first.function : undefined,
  }
  return Object.assign(native, message, writeThinking(request, joinReasoning(parts) || undefined))
}

export const writeReply: FormatResponse<ReplyBody<ReplyChoice>> = (response, request, context) => {
  const choices = response.choices.map((choice, index) => {
    const wire: ReplyChoice = {
      index,
      message: writeMessage(choice, request, context),
      logprobs: writeChoiceLogprobs(choice.logprobs),
      finish_reason: writeFinishReason(choice.finish, request),
    }
    return withExtra<ReplyChoice>(CHAT, wire, choice.finish.extra)
  })
  const head = replyHead(request, "chat.completion")
  const wire = Object.assign(head, {
    choices,
    usage: writeUsage(response.usage),
    timings: measuredTimings(response),
  })
  const body = withExtra<ReplyBody<ReplyChoice>>(CHAT, wire, response.extra)
  body.system_fingerprint ??= FINGERPRINT
  return body
}
