import type { Interactions } from "@google/genai"
import { invalid, type ProxyError } from "../../internal/errors.js"
import { backgroundResourceOf } from "../../jobs/background/background.js"
import { type Framing, SSE } from "../../stream/framing.js"
import { omit, pick, stringsUnder } from "../../util/json.js"
import { asJsonText } from "../../util/json-text.js"
import { verbatim } from "../../util/vendor-types.js"
import type { Delta, Interaction, InteractionHead, Step, StreamEvent } from "./types.js"

// An event's id is a place in the finished interaction, so a stream resumes from the stored steps however their text
// was first cut into deltas. It is `SECTION.OFFSET`. Section 0 is the opening, and each step has the next. In a step,
// offset 0 is its start, then comes one for each character of its text, and then one for each later event.

export const INTERACTIONS_SSE: Framing = { ...SSE, end: SSE.event("[DONE]", "done") }

/** An offset before every event of a section. */
export const UNSENT = -1

/** The fields of a hosted tool's step that Google sends in its start. The others come in one delta. */
const START_FIELDS = ["type", "id", "call_id"]

export function openingEvents({ id, object, model }: InteractionHead): StreamEvent[] {
  const status = "in_progress"
  return [
    { event_type: "interaction.created", event_id: "0.0", interaction: { id, object, model, status } },
    { event_type: "interaction.status_update", event_id: "0.1", interaction_id: id, status },
  ]
}

export function startEvent(step: Step, index: number): StreamEvent {
  const started = step.type === "function_call" ? { ...step, arguments: {} } : pick(step, START_FIELDS)
  return { event_type: "step.start", event_id: `${index + 1}.0`, index, step: verbatim(started) }
}

function deltaEvent(delta: Delta, index: number, offset: number): StreamEvent {
  return { event_type: "step.delta", event_id: `${index + 1}.${offset}`, index, delta }
}

/** `offset` is the length of the step's text so far, including this piece. */
export function textEvent(type: Step["type"], text: string, index: number, offset: number): StreamEvent {
  const content: Interactions.TextContent = { type: "text", text }
  return deltaEvent(type === "thought" ? { type: "thought_summary", content } : content, index, offset)
}

function textOf(step: Step): string {
  if (step.type === "thought") return stringsUnder(step.summary, "text").join("")
  return step.type === "model_output" ? stringsUnder(step.content, "text").join("") : ""
}

/** The deltas that follow a step's text. */
function closingDeltas(step: Step): Delta[] {
  switch (step.type) {
    case "thought":
      return step.signature ? [{ type: "thought_signature", signature: step.signature }] : []
    case "function_call":
      return [{ type: "arguments_delta", arguments: asJsonText(step.arguments) }]
    case "model_output":
      return (step.content ?? []).flatMap((block): Delta[] => {
        if (block.type !== "text") return [block]
        return block.annotations ? [{ type: "text_annotation_delta", annotations: block.annotations }] : []
      })
    default:
      return [verbatim(omit(step, ["id", "call_id"]))]
  }
}

/** The events of a finished step that come after the offset `sent`. */
export function stepEvents(step: Step, index: number, sent: number): StreamEvent[] {
  const text = textOf(step)
  const unsent = text.slice(Math.max(sent, 0))
  const closing = closingDeltas(step).map((delta, at) => deltaEvent(delta, index, text.length + at + 1))
  closing.push({
    event_type: "step.stop",
    event_id: `${index + 1}.${text.length + closing.length + 1}`,
    index,
  })
  return [
    ...(sent === UNSENT ? [startEvent(step, index)] : []),
    ...(unsent ? [textEvent(step.type, unsent, index, text.length)] : []),
    ...closing.slice(Math.max(sent - text.length, 0)),
  ]
}

/** Google tells of each error in an event of its own, before the last. */
export function closingEvents(whole: Interaction): StreamEvent[] {
  const { id, object, model, status, created, updated, usage, errors = [], steps } = whole
  const eventId = (offset: number): string => `${steps.length + 1}.${offset}`
  // Google leaves the steps out here, but a background interaction is read back from this event.
  const interaction = backgroundResourceOf(id)
    ? whole
    : { id, object, model, status, created, updated, usage }
  return [
    ...errors.map((error, at): StreamEvent => ({ event_type: "error", event_id: eventId(at), error })),
    { event_type: "interaction.completed", event_id: eventId(errors.length), interaction },
  ]
}

export function unknownEvent(): ProxyError {
  return invalid("last_event_id", "is no event of this interaction")
}

/** A finished interaction as the events that follow `lastEventId`, or as all of them. */
export function replayEvents(interaction: Interaction, lastEventId: string | undefined): StreamEvent[] {
  const { steps } = interaction
  const [section = 0, offset = UNSENT] = lastEventId ? lastEventId.split(".").map(Number) : []
  if (lastEventId && !(/^\d+\.\d+$/.test(lastEventId) && section <= steps.length + 1)) throw unknownEvent()
  const sections: ((sent: number) => StreamEvent[])[] = [
    (sent) => openingEvents(interaction).slice(sent + 1),
    ...steps.map((step, index) => (sent: number) => stepEvents(step, index, sent)),
    (sent) => closingEvents(interaction).slice(sent + 1),
  ]
  return sections.slice(section).flatMap((eventsAfter, at) => eventsAfter(at === 0 ? offset : UNSENT))
}
