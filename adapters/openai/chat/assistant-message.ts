import { withExtra } from "../../internal/extra.js"
import { type Part, partsOf, type ToolCallPart } from "../../internal/parts.js"
import { asList, tryParse } from "../../util/json.js"
import { CHAT } from "../shared/protocol.js"
import type { ToolCall } from "./types.js"

export function writeCall(call: ToolCallPart): ToolCall {
  const { id, name, arguments: input } = call
  const wire: ToolCall = call.custom
    ? { id, type: "custom", custom: { name, input } }
    : { id, type: "function", function: { name, arguments: input } }
  return withExtra(CHAT, wire, call.extra)
}

/** OpenRouter's `reasoning_details`, which the parts hold as seals. */
export function reasoningDetails(parts: readonly Part[]): unknown[] | undefined {
  const details = partsOf(parts, "reasoning").flatMap(({ seal }) =>
    seal?.kind === "details" ? asList(tryParse(seal.data)) : [],
  )
  return details.length > 0 ? details : undefined
}
