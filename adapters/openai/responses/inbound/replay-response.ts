import { asList, isObject, type JsonObject, lookup } from "../../../util/json.js"
import { verbatim } from "../../../util/vendor-types.js"
import type { OutputItem, ReplyBody, UnnumberedEvent } from "../types.js"
import {
  deltaEvent,
  ITEM_EVENTS,
  type ItemEvents,
  type ItemPlace,
  partEvent,
  placeOfText,
  type TextEvent,
} from "./write-item-events.js"

/** The events for each type of call, content part and summary part. */
const EVENTS_BY_TYPE: Record<string, ItemEvents> = {
  output_text: ITEM_EVENTS.text,
  refusal: ITEM_EVENTS.refusal,
  summary_text: ITEM_EVENTS.reasoning,
  reasoning_text: ITEM_EVENTS.rawReasoning,
  function_call: ITEM_EVENTS.function,
  custom_tool_call: ITEM_EVENTS.custom,
}

/** The events of one text: a call's arguments, or a part of an item. Each text comes as one delta. */
function replayText(holder: JsonObject, index: number, item: ItemPlace): TextEvent[] {
  const events = lookup(EVENTS_BY_TYPE, String(holder.type))
  if (!events) return []
  const place = placeOfText(item, events, index)
  const text = String(holder.text ?? holder.refusal ?? holder.arguments ?? holder.input ?? "")
  const done = events.done({ text, logprobs: [], name: String(holder.name) })
  const streamed = [deltaEvent(events, place, text, []), { ...done, ...place }]
  if (!events.part) return streamed
  return [partEvent("added", place, events.part("")), ...streamed, partEvent("done", place, verbatim(holder))]
}

function replayItem(item: OutputItem, output_index: number): (UnnumberedEvent | TextEvent)[] {
  const place = { item_id: item.id ?? "", output_index }
  const whole: JsonObject = { ...item }
  const lists = item.type === "message" || item.type === "reasoning" ? ["content", "summary"] : []
  const filled = lists.filter((key) => Array.isArray(whole[key]))
  const empty = { ...whole, ...Object.fromEntries(filled.map((key) => [key, []])) }
  const call = lookup(EVENTS_BY_TYPE, item.type)
  if (call) empty[call.field] = ""
  return [
    { type: "response.output_item.added", output_index, item: verbatim(empty) },
    ...replayText(whole, 0, place),
    ...filled.flatMap((key) =>
      asList(whole[key])
        .filter(isObject)
        .flatMap((part, index) => replayText(part, index, place)),
    ),
    { type: "response.output_item.done", output_index, item },
  ]
}

/** The numbered events of a stream that ends in this finished response. */
export function replayResponse(finished: JsonObject): (JsonObject & { type: string })[] {
  const response = verbatim<ReplyBody>(finished)
  const unfinished = { status: "in_progress", completed_at: null, incomplete_details: null } as const
  const begun: ReplyBody = { ...response, ...unfinished, output: [], usage: null }
  const events: (UnnumberedEvent | TextEvent)[] = [
    { type: "response.created", response: begun },
    { type: "response.in_progress", response: begun },
    ...response.output.flatMap(replayItem),
    { type: `response.${response.status}`, response },
  ]
  return events.map((event, sequence_number) => ({ ...event, sequence_number }))
}
