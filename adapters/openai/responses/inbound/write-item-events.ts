import type {
  ResponseContentPartAddedEvent,
  ResponseReasoningItem,
} from "openai/resources/responses/responses"
import type { OutputPart } from "../../../internal/parts.js"
import type { TokenLogprob } from "../../../internal/response.js"
import { writeLogprobs } from "../../../shared/logprobs.js"
import { verbatim } from "../../../util/vendor-types.js"
import { writeCallItem, writeMessageItem } from "../items.js"
import type { OutputItem, UnnumberedEvent } from "../types.js"

/** The fields by which an event names its item. */
export interface ItemPlace {
  item_id: string
  output_index: number
}

type Content = ResponseContentPartAddedEvent["part"]
type Summary = ResponseReasoningItem.Summary

/** The events for an item's content part or summary part. Each of our items has at most one. */
interface PartEvents {
  index: { content_index: 0 } | { summary_index: 0 }
  added(place: ItemPlace): UnnumberedEvent
  done(place: ItemPlace, text: string, item: OutputItem): UnnumberedEvent
}

/** The field in which an item holds its text. */
type TextField = { content: Content[] } | { summary: Summary[] } | { arguments: string } | { input: string }

interface FinishedText {
  text: string
  logprobs: TokenLogprob[]
  /** The tool's name, for a call. */
  name: string
}

/** The events that stream the text of one kind of item. */
export interface ItemEvents {
  /** Absent for tool calls, whose text is a field of the item itself. */
  part?: PartEvents
  delta(place: ItemPlace, delta: string, logprobs: TokenLogprob[]): UnnumberedEvent
  done(place: ItemPlace, finished: FinishedText): UnnumberedEvent
  textField(text: string): TextField
}

function inContentPart(content: (text: string) => Content): Pick<ItemEvents, "part" | "textField"> {
  return {
    part: {
      index: { content_index: 0 },
      added: (place): UnnumberedEvent => ({
        type: "response.content_part.added",
        ...place,
        content_index: 0,
        part: content(""),
      }),
      done(place, text, item): UnnumberedEvent {
        // A finished message's own content has the annotations and log probabilities too.
        const part = (item.type === "message" && item.content[0]) || content(text)
        return { type: "response.content_part.done", ...place, content_index: 0, part }
      },
    },
    textField: (text): TextField => ({ content: [content(text)] }),
  }
}

function contentDelta(type: `response.${"refusal" | "reasoning_text"}.delta`): ItemEvents["delta"] {
  return (place, delta): UnnumberedEvent => ({ type, ...place, content_index: 0, delta })
}

function callDelta(
  type: `response.${"function_call_arguments" | "custom_tool_call_input"}.delta`,
): ItemEvents["delta"] {
  return (place, delta): UnnumberedEvent => ({ type, ...place, delta })
}

const summary = (text: string): Summary => ({ type: "summary_text", text })

// Each function states its return type. The compiler reports a misspelt field only then.
export const ITEM_EVENTS: Record<
  "text" | "refusal" | "reasoning" | "rawReasoning" | "function" | "custom",
  ItemEvents
> = {
  text: {
    ...inContentPart((text): Content => ({ type: "output_text", text, annotations: [], logprobs: [] })),
    delta: (place, delta, tokens): UnnumberedEvent => ({
      type: "response.output_text.delta",
      ...place,
      content_index: 0,
      delta,
      logprobs: writeLogprobs(tokens),
    }),
    done: (place, { text, logprobs }): UnnumberedEvent => ({
      type: "response.output_text.done",
      ...place,
      content_index: 0,
      text,
      logprobs: writeLogprobs(logprobs),
    }),
  },
  refusal: {
    ...inContentPart((refusal): Content => ({ type: "refusal", refusal })),
    delta: contentDelta("response.refusal.delta"),
    done: (place, { text }): UnnumberedEvent => ({
      type: "response.refusal.done",
      ...place,
      content_index: 0,
      refusal: text,
    }),
  },
  reasoning: {
    part: {
      index: { summary_index: 0 },
      added: (place): UnnumberedEvent => ({
        type: "response.reasoning_summary_part.added",
        ...place,
        summary_index: 0,
        part: summary(""),
      }),
      done: (place, text): UnnumberedEvent => ({
        type: "response.reasoning_summary_part.done",
        ...place,
        summary_index: 0,
        part: summary(text),
      }),
    },
    delta: (place, delta): UnnumberedEvent => ({
      type: "response.reasoning_summary_text.delta",
      ...place,
      summary_index: 0,
      delta,
    }),
    done: (place, { text }): UnnumberedEvent => ({
      type: "response.reasoning_summary_text.done",
      ...place,
      summary_index: 0,
      text,
    }),
    textField: (text): TextField => ({ summary: [summary(text)] }),
  },
  rawReasoning: {
    ...inContentPart((text): Content => ({ type: "reasoning_text", text })),
    delta: contentDelta("response.reasoning_text.delta"),
    done: (place, { text }): UnnumberedEvent => ({
      type: "response.reasoning_text.done",
      ...place,
      content_index: 0,
      text,
    }),
  },
  function: {
    delta: callDelta("response.function_call_arguments.delta"),
    done: (place, { text, name }): UnnumberedEvent => ({
      type: "response.function_call_arguments.done",
      ...place,
      arguments: text,
      name,
    }),
    textField: (text): TextField => ({ arguments: text }),
  },
  custom: {
    delta: callDelta("response.custom_tool_call_input.delta"),
    done: (place, { text, name }): UnnumberedEvent => ({
      type: "response.custom_tool_call_input.done",
      ...place,
      input: text,
      name,
    }),
    textField: (text): TextField => ({ input: text }),
  },
}

export function eventsFor(part: OutputPart): ItemEvents | undefined {
  if (part.type === "native") return undefined
  return ITEM_EVENTS[part.type === "tool-call" ? (part.custom ? "custom" : "function") : part.type]
}

/** An item as it is announced, before any of its text. */
export function emptyItem(part: OutputPart, id: string, events: ItemEvents | undefined): OutputItem {
  if (part.type === "native") return verbatim(part.value)
  if (part.type === "reasoning")
    return {
      type: "reasoning",
      id,
      summary: [],
      content: events === ITEM_EVENTS.rawReasoning ? [] : undefined,
    }
  const item = part.type === "tool-call" ? writeCallItem(part) : writeMessageItem(part, [])
  return { ...item, id, status: "in_progress" }
}
