import { withExtra } from "../../../internal/extra.js"
import { joinReasoning, partsOf } from "../../../internal/parts.js"
import type { Message } from "../../../internal/request.js"
import type { Quirks } from "../../../transform/quirks.js"
import { type JsonObject, pick } from "../../../util/json.js"
import { CHAT } from "../../shared/protocol.js"
import { reasoningDetails, writeCall } from "../assistant-message.js"
import { isDialect, writeContent } from "./write-content.js"

function writeAssistant(
  { parts, extra }: Message,
  quirks: Quirks,
  separator: string | undefined,
): JsonObject {
  const calls = partsOf(parts, "tool-call").map((call) => ({
    ...writeCall({ ...call, arguments: call.arguments || (call.custom ? "" : "{}") }),
    ...(call.seal && { extra_content: { google: { thought_signature: call.seal.data } } }),
  }))
  const content = writeContent(parts, quirks, separator)
  const thinking = joinReasoning(parts.filter((part) => !isDialect(part)))
  const field = quirks.reasoning_history ?? "reasoning_content"
  const { cache_control: _, ...spellings } = extra?.protocol === CHAT ? (extra.said ?? {}) : {}
  const spelled = Object.values(spellings).some((value) => value !== undefined)
  return {
    content: content === "" && calls.length > 0 ? null : content,
    ...(thinking && field !== "none" && !spelled && { [field]: thinking }),
    reasoning_details: reasoningDetails(parts),
    tool_calls: calls.length > 0 ? calls : undefined,
  }
}

/** `keepParts` is for a caller of this same protocol, whose lists of text parts stay lists. */
export function writeMessage(message: Message, given: Quirks, keepParts: boolean): JsonObject[] {
  const { role, parts } = message
  // A cache mark that such a caller put on the whole message goes back there, and not on a part as well.
  const whole = keepParts && (message.extra ?? partsOf(parts, "tool-result")[0]?.extra)?.said?.cache_control
  const quirks: Quirks = whole ? { ...given, cache_hints: "none" } : given
  const name = quirks.rejects?.includes("name") ? undefined : message.name
  // The caller's own spelling of its thinking goes nowhere that refuses thinking.
  const extra =
    message.extra && quirks.reasoning_history === "none"
      ? { ...message.extra, said: pick(message.extra.said ?? {}, ["cache_control"]) }
      : message.extra
  if (role === "assistant") {
    return [
      withExtra(CHAT, { role, name, ...writeAssistant(message, quirks, keepParts ? undefined : "") }, extra),
    ]
  }
  const separator = keepParts ? undefined : "\n\n"
  const results = partsOf(parts, "tool-result").map(({ callId, content, cache, extra }) => {
    const marked = content.map((item, at) => (cache && at === content.length - 1 ? { ...item, cache } : item))
    return withExtra(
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
