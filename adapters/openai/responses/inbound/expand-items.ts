import type { ResponseInputText } from "openai/resources/responses/responses"
import { isObject, type JsonObject } from "../../../util/json.js"
import { type Extend, verbatim } from "../../../util/vendor-types.js"
import type { MessageItem, OutputContent } from "../types.js"
import { itemId } from "./ids.js"

function textBlock(role: unknown, text: string): OutputContent | ResponseInputText {
  return role === "assistant"
    ? { type: "output_text", text, annotations: [], logprobs: [] }
    : { type: "input_text", text }
}

function expandItem(item: JsonObject, givenId: string): JsonObject {
  const { role, content } = item
  const id = typeof item.id === "string" ? item.id : givenId
  if (!role || (item.type ?? "message") !== "message") return { ...item, id }
  return {
    status: "completed",
    ...item,
    id,
    type: "message",
    content: typeof content === "string" ? [textBlock(role, content)] : verbatim(content),
  } satisfies Extend<Partial<MessageItem>, { content: unknown[] }>
}

/**
 * Input items in the full form that a list of items shows. One with no id gets one that leads to its owner, a response
 * or a conversation. `batch` tells apart the lists that one owner gets at different times.
 */
export function expandItems(ownerId: string, input: readonly unknown[], batch = "in"): JsonObject[] {
  return input.filter(isObject).map((item, at) => expandItem(item, itemId("msg", ownerId, `${batch}${at}`)))
}
