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

/** An input item in the full form that a list of items shows. */
export function expandItem(item: JsonObject): JsonObject {
  const { role, content } = item
  if (!role || (item.type ?? "message") !== "message") return item
  return {
    status: "completed",
    ...item,
    type: "message",
    content: typeof content === "string" ? [textBlock(role, content)] : verbatim(content),
  } satisfies Extend<Partial<MessageItem>, { content: unknown[] }>
}

/**
 * Gives each item that has no id one that leads to its owner, a response or a conversation. `batch` tells apart the
 * lists that one owner gets at different times.
 */
export function withIds(ownerId: string, input: readonly unknown[], batch = "in"): JsonObject[] {
  return input
    .filter(isObject)
    .map((item, at) =>
      typeof item.id === "string" ? item : { ...item, id: itemId("msg", ownerId, `${batch}${at}`) },
    )
}

export function expandItems(responseId: string, input: readonly unknown[]): JsonObject[] {
  return withIds(responseId, input).map(expandItem)
}
