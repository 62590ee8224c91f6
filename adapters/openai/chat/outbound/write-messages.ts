import { THOUGHT, UNSIGNED } from "../../../gemini/protocol.js"
import { withExtra } from "../../../internal/extra.js"
import { joinReasoning, type Part, partsOf } from "../../../internal/parts.js"
import type { Message } from "../../../internal/request.js"
import type { Quirks } from "../../../transform/quirks.js"
import { omit, pick } from "../../../util/json.js"
import { CHAT } from "../../shared/protocol.js"
import { reasoningDetails, writeCall } from "../assistant-message.js"
import type { AssistantMessage, RequestMessage, ThinkingFields, ToolCall } from "../types.js"
import { isDialect, writeContent } from "./write-content.js"

/** What decides how the messages of one request are written. */
export interface MessageStyle {
  quirks: Quirks
  issuer: string
  sameProtocol: boolean
  hasTools: boolean
}

function writeHistoryCalls(parts: readonly Part[], issuer: string): ToolCall[] {
  return partsOf(parts, "tool-call").map((call, at) => {
    const wire = writeCall(call.arguments || call.custom ? call : { ...call, arguments: "{}" })
    const unsigned = at === 0 && issuer === THOUGHT.issuer && !wire.extra_content
    const signature = call.seal?.data ?? (unsigned ? UNSIGNED : undefined)
    if (signature) wire.extra_content = { google: { thought_signature: signature } }
    return wire
  })
}

/** Earlier thinking, in the field that the provider wants it in. */
function writeHistoryThinking(
  { parts, extra }: Message,
  quirks: Quirks,
  inLoop: boolean,
): ThinkingFields | undefined {
  const thinking = joinReasoning(parts.filter((part) => !isDialect(part)))
  if (quirks.reasoning_history === "none" || !(thinking || (inLoop && quirks.reasoning_required)))
    return undefined
  // Where the provider's field is not known, a Chat client's own is written back from the extra.
  const original = omit((extra?.protocol === CHAT && extra.said) || {}, ["cache_control"])
  if (!quirks.reasoning_history && Object.values(original).some((value) => value !== undefined))
    return undefined
  return quirks.reasoning_history === "reasoning" ? { reasoning: thinking } : { reasoning_content: thinking }
}

function writeAssistant(
  message: Message,
  name: string | undefined,
  { quirks, issuer, hasTools }: MessageStyle,
  separator: string | undefined,
): AssistantMessage {
  const { parts } = message
  const calls = writeHistoryCalls(parts, issuer)
  const content = writeContent(parts, quirks, separator)
  return {
    role: "assistant",
    name,
    content: content === "" && calls.length > 0 && quirks.null_content !== false ? null : content,
    ...writeHistoryThinking(message, quirks, hasTools || calls.length > 0),
    reasoning_details: reasoningDetails(parts),
    tool_calls: calls.length > 0 ? calls : undefined,
  }
}

export function writeMessage(message: Message, style: MessageStyle): RequestMessage[] {
  const { role, parts } = message
  const { sameProtocol } = style
  // A cache mark that a Chat client put on the whole message is written back there, and so must not go on a
  // part too.
  const messageMark =
    sameProtocol && (message.extra ?? partsOf(parts, "tool-result")[0]?.extra)?.said?.cache_control
  const quirks: Quirks = messageMark ? { ...style.quirks, cache_hints: "none" } : style.quirks
  const name = quirks.rejects?.includes("name") ? undefined : message.name
  // A provider that has its own field for earlier thinking, or none, must not get the client's through the extra.
  const extra =
    message.extra && quirks.reasoning_history
      ? { ...message.extra, said: pick(message.extra.said ?? {}, ["cache_control"]) }
      : message.extra
  // Parts that a cache mark keeps apart in one request must stay apart in the next, or the prefix would differ.
  const keepParts =
    quirks.auto_cache === "marks" || (sameProtocol && !(role === "system" && quirks.late_system === false))
  if (role === "assistant") {
    const wire = writeAssistant(
      message,
      name,
      messageMark ? { ...style, quirks } : style,
      keepParts ? undefined : "",
    )
    return [withExtra(CHAT, wire, extra)]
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
