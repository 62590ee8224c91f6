import { withExtra } from "../../../internal/extra.js"
import { joinReasoning, partsOf, type ToolCallPart } from "../../../internal/parts.js"
import type { Message } from "../../../internal/request.js"
import type { Quirks } from "../../../transform/quirks.js"
import { omit, pick } from "../../../util/json.js"
import { CHAT } from "../../shared/protocol.js"
import { reasoningDetails, writeCall } from "../assistant-message.js"
import type { AssistantMessage, RequestMessage, ThinkingFields, ToolCall } from "../types.js"
import { isDialect, writeContent } from "./write-content.js"

function writeHistoryCall(call: ToolCallPart): ToolCall {
  const wire = writeCall(call.arguments || call.custom ? call : { ...call, arguments: "{}" })
  if (call.seal) wire.extra_content = { google: { thought_signature: call.seal.data } }
  return wire
}

/** Earlier thinking, in the field that the provider wants it in. */
function writeHistoryThinking({ parts, extra }: Message, quirks: Quirks): ThinkingFields | undefined {
  const thinking = joinReasoning(parts.filter((part) => !isDialect(part)))
  if (!thinking || quirks.reasoning_history === "none") return undefined
  // A Chat client's own thinking fields are in the extra, and are written back from there.
  const original = omit((extra?.protocol === CHAT && extra.said) || {}, ["cache_control"])
  if (Object.values(original).some((value) => value !== undefined)) return undefined
  return quirks.reasoning_history === "reasoning" ? { reasoning: thinking } : { reasoning_content: thinking }
}

function writeAssistant(
  message: Message,
  name: string | undefined,
  quirks: Quirks,
  separator: string | undefined,
): AssistantMessage {
  const { parts } = message
  const calls = partsOf(parts, "tool-call").map(writeHistoryCall)
  const content = writeContent(parts, quirks, separator)
  return {
    role: "assistant",
    name,
    content: content === "" && calls.length > 0 ? null : content,
    ...writeHistoryThinking(message, quirks),
    reasoning_details: reasoningDetails(parts),
    tool_calls: calls.length > 0 ? calls : undefined,
  }
}

/** `keepParts` is set for a Chat client, whose lists of text parts stay lists. */
export function writeMessage(message: Message, providerQuirks: Quirks, keepParts: boolean): RequestMessage[] {
  const { role, parts } = message
  // A cache mark that a Chat client put on the whole message is written back there, and so must not go on a
  // part too.
  const messageMark =
    keepParts && (message.extra ?? partsOf(parts, "tool-result")[0]?.extra)?.said?.cache_control
  const quirks: Quirks = messageMark ? { ...providerQuirks, cache_hints: "none" } : providerQuirks
  const name = quirks.rejects?.includes("name") ? undefined : message.name
  // A provider that refuses earlier thinking must not get it through the extra either.
  const extra =
    message.extra && quirks.reasoning_history === "none"
      ? { ...message.extra, said: pick(message.extra.said ?? {}, ["cache_control"]) }
      : message.extra
  if (role === "assistant") {
    return [withExtra(CHAT, writeAssistant(message, name, quirks, keepParts ? undefined : ""), extra)]
  }
  const separator = keepParts ? undefined : "\n\n"
  const results = partsOf(parts, "tool-result").map(({ callId, content, cache, extra }) => {
    const marked = content.map((item, at) => (cache && at === content.length - 1 ? { ...item, cache } : item))
    return withExtra<RequestMessage>(
      CHAT,
      { role: "tool", tool_call_id: callId, content: writeContent(marked, quirks, separator) },
      extra,
    )
  })
  if (results.length > 0 && results.length === parts.length) return results
  const wireRole = message.developer && role === "system" && quirks.developer_role ? "developer" : role
  return [
    ...results,
    withExtra(CHAT, { role: wireRole, name, content: writeContent(parts, quirks, separator) }, extra),
  ]
}
