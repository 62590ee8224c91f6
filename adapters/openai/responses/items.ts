import { extraFields, extraOf, withExtra } from "../../internal/extra.js"
import {
  contentOf,
  type Part,
  type ReasoningPart,
  type RefusalPart,
  type TextPart,
  type ToolCallPart,
  type ToolResultPart,
} from "../../internal/parts.js"
import { replay, spelling } from "../../internal/spelling.js"
import { assignDefined } from "../../util/copy-with.js"
import { type JsonObject, omit, pick, stringsUnder } from "../../util/json.js"
import { RESPONSES } from "./protocol.js"
import type { CallItem, MessageItem, OutputContent, ReasoningItem } from "./types.js"

// An assistant's parts as items, which have the same shape in a request's history and in a reply.

/** Of a text part's extra fields, these belong to its content, and the others to its message. */
const CONTENT_FIELDS = ["annotations", "logprobs"]

export function ownFields({ extra }: TextPart | RefusalPart | ReasoningPart | ToolCallPart): JsonObject {
  return extraFields(RESPONSES, extra)
}

/** The part, with the item that it was read from, where that is not a function's. */
export function withItem<Read extends ToolCallPart | ToolResultPart>(part: Read, item: JsonObject): Read {
  const spellings = { content: spelling(item, contentOf(part)) }
  return { ...part, extra: extraOf(RESPONSES, {}, { spellings }) }
}

/** A reasoning item's own `summary` and `content`, or the item that `withItem` kept. */
export function replayContent(part: Part): JsonObject | undefined {
  return part.extra && replay(RESPONSES, part.extra, "content", contentOf(part))
}

export function writeOutputContent(part: TextPart | RefusalPart): OutputContent {
  if (part.type === "refusal") return { type: "refusal", refusal: part.text }
  return { type: "output_text", text: part.text, annotations: [], ...pick(ownFields(part), CONTENT_FIELDS) }
}

export function writeMessageItem(part: TextPart | RefusalPart, content: OutputContent[]): MessageItem {
  const item: MessageItem = { type: "message", role: "assistant", content }
  return Object.assign(omit(ownFields(part), CONTENT_FIELDS), item)
}

export function writeCallItem(call: ToolCallPart): CallItem {
  const { id, name, namespace } = call
  const item: CallItem = call.custom
    ? { type: "custom_tool_call", input: call.arguments, call_id: id, name, namespace }
    : { type: "function_call", arguments: call.arguments, call_id: id, name, namespace }
  return withExtra(RESPONSES, item, call.extra)
}

export function writeReasoningItem(
  part: ReasoningPart,
  encrypted: string | undefined,
  id: string | undefined,
): ReasoningItem {
  const item: ReasoningItem = {
    type: "reasoning",
    id,
    summary: part.text ? [{ type: "summary_text", text: part.text }] : [],
    encrypted_content: encrypted || undefined,
  }
  return withExtra(RESPONSES, assignDefined(item, replayContent(part)), part.extra)
}

/** The text of a reasoning item: its raw thinking if it has any, or else its summary. */
export function reasoningText({ summary, content }: { summary?: unknown; content?: unknown }): string {
  return stringsUnder(content, "text").join("") || stringsUnder(summary, "text").filter(Boolean).join("\n\n")
}
