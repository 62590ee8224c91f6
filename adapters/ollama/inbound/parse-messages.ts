import { extraOf, unmodelled } from "../../internal/extra.js"
import { type ContentPart, type Part, partsOf } from "../../internal/parts.js"
import type { Message } from "../../internal/request.js"
import { bareCallId, openCall } from "../../seals/call-capsule.js"
import { type PartWithCapsule, restoreChatSeals } from "../../seals/seals.js"
import { OpenCalls } from "../../shared/history.js"
import { sourceFromData } from "../../shared/media.js"
import { positionalId } from "../../util/ids.js"
import { asJsonText } from "../../util/json-text.js"
import { check } from "../../util/validate.js"
import { OLLAMA } from "../protocol.js"
import { messageSchema } from "./schema.js"

export function contentOf(text: string | undefined, images: readonly string[] = []): ContentPart[] {
  const media = images.map(
    (data): ContentPart => ({ type: "media", kind: "image", source: sourceFromData(data, "image/jpeg") }),
  )
  // Ollama puts a message's images before its text, which is also the order that vision models are trained on.
  return text ? [...media, { type: "text", text }] : media
}

export function parseMessages(messages: readonly unknown[]): Message[] {
  const calls = new OpenCalls()
  return messages.map((value, index): Message => {
    const path = `messages[${index}]`
    const wire = check(messageSchema, value, path)
    const { role, thinking, tool_name, tool_call_id, tool_calls = [] } = wire
    const contentParts = contentOf(wire.content, wire.images)
    const extra = extraOf(OLLAMA, unmodelled(wire, messageSchema))
    if (role === "tool") {
      const callId =
        calls.answer(bareCallId(tool_call_id ?? "") || undefined, tool_name || undefined) ??
        positionalId(index, 0)
      return {
        role: "user",
        parts: [{ type: "tool-result", callId, name: tool_name, content: contentParts, extra }],
        path,
      }
    }
    if (role !== "assistant") return { role, parts: contentParts, path, extra }
    const parsedCalls = tool_calls.map(
      ({ id = "", function: { name, arguments: values = {} }, extra_content }, at): PartWithCapsule => {
        const text = asJsonText(values)
        return {
          part: { type: "tool-call", id: bareCallId(id) || positionalId(index, at), name, arguments: text },
          capsule: openCall(id, extra_content),
        }
      },
    )
    const reasoning: Part[] = thinking ? [{ type: "reasoning", text: thinking }] : []
    const parts = restoreChatSeals([...reasoning, ...contentParts], parsedCalls)
    calls.open(partsOf(parts, "tool-call"))
    return { role, parts, path, extra }
  })
}
