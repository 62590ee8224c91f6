import { THOUGHT, UNSIGNED } from "../../../gemini/protocol.js"
import { withExtra } from "../../../internal/extra.js"
import { isResult, type Part, partsOf } from "../../../internal/parts.js"
import type { Message } from "../../../internal/request.js"
import { replay } from "../../../internal/spelling.js"
import type { Quirks } from "../../../transform/quirks.js"
import { assignDefined } from "../../../util/copy-with.js"
import { CHAT } from "../../shared/protocol.js"
import { fieldThinking, reasoningDetails, writeCall } from "../assistant-message.js"
import type { AssistantMessage, RequestMessage, ThinkingFields, ToolCall } from "../types.js"
import { writeContent } from "./write-content.js"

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
  const { reasoning_history: field, reasoning_required } = quirks
  if (field === "none") return undefined
  const thinking = fieldThinking(parts)
  // Where the provider's field is not known, a Chat client's own is used.
  const own = !field && replay(CHAT, extra, "reasoning", thinking)
  if (own) return own
  if (!thinking && !(inLoop && reasoning_required)) return undefined
  return field === "reasoning" ? { reasoning: thinking } : { reasoning_content: thinking }
}

function writeAssistant(
  message: Message,
  name: string | undefined,
  { issuer, hasTools }: MessageStyle,
  quirks: Quirks,
  separator: string | undefined,
): AssistantMessage {
  const { parts } = message
  const calls = writeHistoryCalls(parts, issuer)
  const content = writeContent(parts, quirks, separator)
  const wire: AssistantMessage = {
    role: "assistant",
    name,
    content: content === "" && calls.length > 0 && quirks.null_content !== false ? null : content,
    reasoning_details: reasoningDetails(parts),
    tool_calls: calls.length > 0 ? calls : undefined,
  }
  return assignDefined(wire, writeHistoryThinking(message, quirks, hasTools || calls.length > 0))
}

/** Adds the wire messages for one message: one for each tool result, and one for anything else in it. */
export function addMessages(written: RequestMessage[], message: Message, style: MessageStyle): void {
  const { role, parts, extra } = message
  // A cache mark that a Chat client put on the whole message is written back there, and so must not go on a
  // part too. A tool message's fields are kept with its result.
  const marked = parts.findLast(({ cache }) => cache)
  const holder = extra ?? (marked && isResult(marked) ? marked.extra : undefined)
  const ownMark =
    marked && !style.quirks.known_fields ? replay(CHAT, holder, "cache", marked.cache) : undefined
  const quirks: Quirks = ownMark ? { ...style.quirks, cache_hints: "none" } : style.quirks
  const add = (wire: RequestMessage, { extra }: Message | Part): void => {
    written.push(
      withExtra<RequestMessage>(CHAT, extra === holder ? assignDefined(wire, ownMark) : wire, extra),
    )
  }
  const name = quirks.rejects?.includes("name") ? undefined : message.name
  // Parts that a cache mark keeps apart in one request must stay apart in the next, or the prefix would differ.
  const keepParts =
    quirks.auto_cache === "marks" ||
    (style.sameProtocol && !(role === "system" && quirks.late_system === false))
  if (role === "assistant")
    return add(writeAssistant(message, name, style, quirks, keepParts ? undefined : ""), message)
  const separator = keepParts ? undefined : "\n\n"
  const results = parts.filter(isResult)
  for (const result of results) {
    const { callId, content, cache } = result
    const last = cache && content.at(-1)
    const items = last ? content.with(-1, { ...last, cache }) : content
    add({ role: "tool", tool_call_id: callId, content: writeContent(items, quirks, separator) }, result)
  }
  if (results.length > 0 && results.length === parts.length) return
  const wireRole = message.developer && role === "system" && quirks.developer_role ? "developer" : role
  add({ role: wireRole, name, content: writeContent(parts, quirks, separator) }, message)
}
