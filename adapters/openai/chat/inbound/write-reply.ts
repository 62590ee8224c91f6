import { withExtra } from "../../../internal/extra.js"
import { joinReasoning, partsOf } from "../../../internal/parts.js"
import type { InternalRequest } from "../../../internal/request.js"
import type { Choice, InternalResponse } from "../../../internal/response.js"
import type { JsonObject } from "../../../util/json.js"
import type { ReplyContext } from "../../../wire.js"
import { FINGERPRINT, replyHead } from "../../shared/inbound/write-head.js"
import { CHAT } from "../../shared/protocol.js"
import { writeUsage } from "../../shared/usage.js"
import { reasoningDetails } from "../assistant-message.js"
import { CallWriter, thinkingField, withFinish, writeChoiceLogprobs } from "./write-choice.js"

function writeMessage({ parts }: Choice, request: InternalRequest, context: ReplyContext): JsonObject {
  const writer = new CallWriter(request, context)
  const calls: JsonObject[] = []
  const native: JsonObject = {}
  for (const part of parts) {
    if (part.type === "reasoning") writer.note(part)
    const call = part.type === "tool-call" ? writer.write(part) : undefined
    if (call) calls.push(call.wire)
    if (part.type !== "native" || part.protocol !== CHAT) continue
    const [earlier, value] = [native[part.name], part.value[part.name]]
    native[part.name] = Array.isArray(earlier) ? earlier.concat(value) : value
  }
  const joined = (type: "text" | "refusal"): string =>
    partsOf(parts, type)
      .map(({ text }) => text)
      .join("")
  const refusal = joined("refusal") || null
  const legacy = request.delivery.variant === "functions"
  return {
    ...native,
    role: "assistant",
    content: joined("text") || (calls.length > 0 || refusal ? null : ""),
    refusal,
    [thinkingField(request)]: joinReasoning(parts) || undefined,
    reasoning_details: reasoningDetails(parts),
    tool_calls: calls.length > 0 && !legacy ? calls : undefined,
    function_call: legacy ? calls[0]?.function : undefined,
  }
}

export function formatResponse(
  response: InternalResponse,
  request: InternalRequest,
  context: ReplyContext,
): JsonObject {
  const choices = response.choices.map((choice, index) => {
    const message = writeMessage(choice, request, context)
    return withFinish(
      { index, message, logprobs: writeChoiceLogprobs(choice.logprobs) },
      choice.finish,
      request,
    )
  })
  const wire = { ...replyHead(request, "chat.completion"), choices, usage: writeUsage(response.usage) }
  const whole = withExtra(CHAT, wire, response.extra)
  return { ...whole, system_fingerprint: whole.system_fingerprint ?? FINGERPRINT }
}
