import type { BackgroundFormat } from "../../jobs/background/background.js"
import { isObject, type JsonObject } from "../../util/json.js"
import { interactionHead, now } from "./build-interaction.js"
import { INTERACTIONS_SSE } from "./events.js"
import { backgroundId } from "./ids.js"
import { writeError } from "./write-error.js"

// A background interaction's events are stored as they come, so an event's id is simply its number.

const [CREATED, COMPLETED] = ["interaction.created", "interaction.completed"]

function replyIn({ interaction }: JsonObject): JsonObject | undefined {
  return isObject(interaction) ? interaction : undefined
}

export const backgroundInteractions: BackgroundFormat = {
  kind: "background-interaction",
  takes: (path) => path.endsWith("/interactions"),
  nameOf: backgroundId,
  open(request, id) {
    // Google's own examples poll until the status is no longer `in_progress`, so it is never `queued`.
    const interaction = { ...request.delivery.echo, ...interactionHead(request, id), status: "in_progress" }
    return [{ event_type: CREATED, event_id: "0", interaction }]
  },
  adopt(event, number, { created }) {
    if (event.event_type === CREATED) return undefined
    const reply = replyIn(event)
    return { ...event, event_id: String(number), interaction: reply && { ...reply, created } }
  },
  replyIn,
  isLast: ({ event_type }) => event_type === COMPLETED,
  breakOff(reply, number, failure) {
    const end = failure ? { status: "failed", errors: [writeError(failure).error] } : { status: "cancelled" }
    return {
      event_type: COMPLETED,
      event_id: String(number),
      interaction: { ...reply, ...end, updated: now() },
    }
  },
  frame: (json) => INTERACTIONS_SSE.event(json, JSON.parse(json).event_type),
  end: INTERACTIONS_SSE.end ?? "",
}
