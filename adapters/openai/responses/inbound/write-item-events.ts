import type { OutputPart } from "../../../internal/parts.js"
import type { JsonObject } from "../../../util/json.js"
import { writeCallItem, writeMessageItem } from "../items.js"

/** The events that take one kind of item from empty to whole. Names lack their `response.` prefix. */
export interface ItemEvents {
  /** The stem of its `.delta` and `.done` events. */
  stem: string
  /** The field of the `.done` event that holds all of the text. */
  field: string
  /** For text that lives in a part of the item: that part's events, its index field, and its shape. */
  holder?: { stem: string; index: string; shape(text: string): JsonObject }
}

const content = (shape: (text: string) => JsonObject): ItemEvents["holder"] => ({
  stem: "content_part",
  index: "content_index",
  shape,
})

export const ITEM_EVENTS = {
  text: {
    stem: "output_text",
    field: "text",
    holder: content((text) => ({ type: "output_text", text, annotations: [], logprobs: [] })),
  },
  refusal: {
    stem: "refusal",
    field: "refusal",
    holder: content((refusal) => ({ type: "refusal", refusal })),
  },
  reasoning: {
    stem: "reasoning_summary_text",
    field: "text",
    holder: {
      stem: "reasoning_summary_part",
      index: "summary_index",
      shape: (text) => ({ type: "summary_text", text }),
    },
  },
  rawReasoning: {
    stem: "reasoning_text",
    field: "text",
    holder: content((text) => ({ type: "reasoning_text", text })),
  },
  function: { stem: "function_call_arguments", field: "arguments" },
  custom: { stem: "custom_tool_call_input", field: "input" },
} satisfies Record<string, ItemEvents>

export function eventsFor(part: OutputPart): ItemEvents | undefined {
  if (part.type === "native") return undefined
  return ITEM_EVENTS[part.type === "tool-call" ? (part.custom ? "custom" : "function") : part.type]
}

/** An item as it is announced, before any of its text. */
export function emptyItem(part: OutputPart, id: string): JsonObject {
  if (part.type === "native") return part.value
  if (part.type === "reasoning") return { type: "reasoning", id, summary: [] }
  return {
    ...(part.type === "tool-call" ? writeCallItem(part) : writeMessageItem(part, [])),
    id,
    status: "in_progress",
  }
}

export function itemSoFar(
  announced: JsonObject,
  events: ItemEvents | undefined,
  text: string | undefined,
): JsonObject {
  if (!events || text === undefined) return announced
  const { holder, field } = events
  return {
    ...announced,
    ...(holder ? { [holder.index.replace("_index", "")]: [holder.shape(text)] } : { [field]: text }),
  }
}
