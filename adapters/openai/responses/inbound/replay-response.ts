import { asList, isObject, type JsonObject, lookup } from "../../../util/json.js"
import { verbatim } from "../../../util/vendor-types.js"
import type { OutputItem, ReplyBody, UnnumberedEvent } from "../types.js"
import { ITEM_EVENTS, type ItemEvents, type ItemPlace } from "./write-item-events.js"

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
function replayText(holder: JsonObject, index: number, place: ItemPlace): UnnumberedEvent[] {
  const events = lookup(EVENTS_BY_TYPE, String(holder.type))
  if (!events) return []
  const text = String(holder.text ?? holder.refusal ?? holder.arguments ?? holder.input ?? "")
  const streamed = [
    events.delta(place, text, []),
    events.done(place, { text, logprobs: [], name: String(holder.name) }),
  ]
  const { part } = events
  if (!part) return streamed
  const position = "summary_index" in part.index ? { summary_index: index } : { content_index: index }
  const done = { ...part.done(place, text, verbatim({})), part: holder }
  return [part.added(place), ...streamed, done].map((event) => verbatim({ ...event, ...position }))
}

function replayItem(item: OutputItem, output_index: number): UnnumberedEvent[] {
  const place = { item_id: item.id ?? "", output_index }
  const whole: JsonObject = { ...item }
  const lists = item.type === "message" || item.type === "reasoning" ? ["content", "summary"] : []
  const filled = lists.filter((key) => Array.isArray(whole[key]))
  const empty = {
    ...whole,
    ...Object.fromEntries(filled.map((key) => [key, []])),
    ...lookup(EVENTS_BY_TYPE, item.type)?.textField(""),
  }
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
  const events: UnnumberedEvent[] = [
    { type: "response.created", response: begun },
    { type: "response.in_progress", response: begun },
    ...response.output.flatMap(replayItem),
    { type: `response.${response.status}`, response },
  ]
  return events.map((event, sequence_number) => ({ ...event, sequence_number }))
}
