import { withExtra } from "../../../internal/extra.js"
import { joinText, type Part, partsOf } from "../../../internal/parts.js"
import type { Message } from "../../../internal/request.js"
import type { Quirks } from "../../../transform/quirks.js"
import { verbatim } from "../../../util/vendor-types.js"
import {
  ownFields,
  replayContent,
  writeCallItem,
  writeMessageItem,
  writeOutputContent,
  writeReasoningItem,
} from "../items.js"
import { RESPONSES } from "../protocol.js"
import type { InputItem } from "../types.js"
import { writeContent } from "./write-content.js"

function writeAssistantPart(part: Part): InputItem[] {
  switch (part.type) {
    case "native":
      return [verbatim(part.value)]
    case "tool-call": {
      const search = replayContent(part)
      if (search) return [verbatim(search)]
      return [writeCallItem(part.arguments || part.custom ? part : { ...part, arguments: "{}" })]
    }
    case "reasoning":
      return [writeReasoningItem(part, part.seal?.data, part.seal?.id)]
    case "text":
    case "refusal": {
      // Content may be a list of parts only in an item that has an id from the provider.
      if (ownFields(part).id !== undefined) return [writeMessageItem(part, [writeOutputContent(part)])]
      return part.text ? [{ ...writeMessageItem(part, []), content: part.text }] : []
    }
    default:
      return []
  }
}

function writeAssistantTurn(given: readonly Part[], quirks: Quirks): InputItem[] {
  // OpenAI refuses reasoning that nothing follows, as a turn has that was cut off while it thought.
  let parts = given.slice(0, given.findLastIndex(({ type }) => type !== "reasoning") + 1)
  // The tools that these items declare are in the flattened list already.
  if (quirks.rich_tools === false)
    parts = parts.filter((part) => part.type !== "native" || part.name !== "additional_tools")
  if (quirks.adjacent_results)
    parts.sort((a, b) => Number(a.type === "tool-call") - Number(b.type === "tool-call"))
  // An item's id ties it to the reasoning before it, which the provider would then miss.
  if (quirks.rejects?.includes("seals"))
    parts = parts.map((part) => (part.type === "native" ? part : { ...part, extra: undefined }))
  return parts.flatMap(writeAssistantPart)
}

export function writeMessage({ role, developer, parts, extra }: Message, quirks: Quirks): InputItem[] {
  if (role === "assistant") return writeAssistantTurn(parts, quirks)
  const outputs = partsOf(parts, "tool-result").map((result) => {
    const search = replayContent(result)
    if (search) return verbatim<InputItem>(search)
    const { callId, content, custom, extra } = result
    const plain = content.every((part) => part.type === "text" && !part.extra) && content.length <= 1
    const output = plain ? joinText(content) : writeContent(content, quirks)
    return withExtra<InputItem>(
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
