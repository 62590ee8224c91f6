import { withExtra } from "../../internal/extra.js"
import { contentOf, joinReasoning, type Part, partsOf, type ToolCallPart } from "../../internal/parts.js"
import { replay } from "../../internal/spelling.js"
import { asList, type JsonObject, tryParse } from "../../util/json.js"
import { CHAT } from "../shared/protocol.js"
import type { ToolCall } from "./types.js"

export function writeCall(call: ToolCallPart): ToolCall {
  const { id, name, arguments: input } = call
  const wire: ToolCall = call.custom
    ? { id, type: "custom", custom: { name, input } }
    : { id, type: "function", function: { name, arguments: input } }
  return withExtra(CHAT, wire, call.extra)
}

/** A content block in another vendor's form, such as Mistral's `thinking`, as the client wrote it. */
export function dialectBlock(part: Part): JsonObject | undefined {
  return part.extra && replay(CHAT, part.extra, "content", contentOf(part))
}

/** The thinking that goes in a field of the message, such as `reasoning_content`, and not in a content block. */
export function fieldThinking(parts: readonly Part[]): string {
  return joinReasoning(parts.filter((part) => part.type === "reasoning" && !dialectBlock(part)))
}

/** OpenRouter's `reasoning_details`, which the parts hold as seals. */
export function reasoningDetails(parts: readonly Part[]): unknown[] | undefined {
  const details: unknown[] = []
  for (const { seal } of partsOf(parts, "reasoning"))
    if (seal?.kind === "details") details.push(...asList(tryParse(seal.data)))
  return details.length > 0 ? details : undefined
}
