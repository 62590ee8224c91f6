import { withExtra } from "../../../internal/extra.js"
import { joinText, type Part, partsOf } from "../../../internal/parts.js"
import type { Message } from "../../../internal/request.js"
import type { Quirks } from "../../../transform/quirks.js"
import type { JsonObject } from "../../../util/json.js"
import {
  ownFields,
  writeCallItem,
  writeMessageItem,
  writeOutputContent,
  writeReasoningItem,
} from "../items.js"
import { RESPONSES } from "../protocol.js"
import { writeContent } from "./write-content.js"

function writeAssistantPart(part: Part): JsonObject[] {
  switch (part.type) {
    case "native":
      return [part.value]
    case "tool-call":
      return [writeCallItem({ ...part, arguments: part.arguments || (part.custom ? "" : "{}") })]
    case "reasoning":
      return [writeReasoningItem(part, part.seal?.data, part.seal?.id)]
    case "text":
    case "refusal": {
      // The full form needs the id of an item that the provider issued.
      const issued = ownFields(part).id !== undefined
      return part.text || issued
        ? [{ ...writeMessageItem(part, [writeOutputContent(part)]), ...(!issued && { content: part.text }) }]
        : []
    }
    default:
      return []
  }
}

export function writeMessage({ role, developer, parts, extra }: Message, quirks: Quirks): JsonObject[] {
  if (role === "assistant") return parts.flatMap(writeAssistantPart)
  const outputs = partsOf(parts, "tool-result").map(({ callId, content, custom, extra }) => {
    const plain = content.every((part) => part.type === "text" && !part.extra) && content.length <= 1
    const output = plain ? joinText(content) : writeContent(content, quirks)
    return withExtra(
      RESPONSES,
      { type: custom ? "custom_tool_call_output" : "function_call_output", call_id: callId, output },
      extra,
    )
  })
  const content = writeContent(parts, quirks)
  if (content.length === 0) return outputs
  return [
    ...outputs,
    withExtra(
      RESPONSES,
      { type: "message", role: developer && role === "system" ? "developer" : role, content },
      extra,
    ),
  ]
}
