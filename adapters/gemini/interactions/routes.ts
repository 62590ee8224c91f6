import { invalid } from "../../internal/errors.js"
import type { Archive, Route } from "../../routes.js"
import type { JsonObject } from "../../util/json.js"
import { asJsonText } from "../../util/json-text.js"
import { queryOf, type WireRequest } from "../../wire.js"
import { INTERACTIONS_SSE, replayEvents } from "./events.js"
import { readInteraction } from "./stored.js"
import type { Interaction } from "./types.js"

function replay(interaction: Interaction, lastEventId: string | null): Response {
  const { event, end, contentType } = INTERACTIONS_SSE
  const frames = replayEvents(interaction, lastEventId).map((sent) =>
    event(asJsonText(sent), sent.event_type),
  )
  return new Response(frames.join("") + end, { headers: { "content-type": contentType } })
}

async function get(archive: Archive, wire: WireRequest, id: string): Promise<JsonObject | Response> {
  const query = queryOf(wire)
  const isSet = (name: string): boolean => query.get(name)?.toLowerCase() === "true"
  const { interaction, input } = await readInteraction(archive, id)
  if (isSet("stream")) return replay(interaction, query.get("last_event_id"))
  if (query.get("last_event_id")) throw invalid("last_event_id", "needs stream=true")
  return {
    ...interaction,
    steps: [...input, ...interaction.steps],
    input: isSet("include_input") ? input : undefined,
  }
}

async function remove(archive: Archive, _: WireRequest, id: string): Promise<JsonObject> {
  await readInteraction(archive, id)
  await archive.turns.delete(id)
  return {}
}

async function cancel(archive: Archive, _: WireRequest, id: string): Promise<JsonObject> {
  await readInteraction(archive, id)
  throw invalid("id", "only a background interaction can be cancelled")
}

function routesOf(version: string): Route[] {
  const path = `/${version}/interactions`
  return [
    { method: "POST", path, action: "generate" },
    { method: "GET", path: `${path}/:name`, action: "stored", reply: get },
    { method: "DELETE", path: `${path}/:name`, action: "stored", reply: remove },
    { method: "POST", path: `${path}/:name/cancel`, action: "stored", reply: cancel },
  ]
}

export const routes: Route[] = ["v1beta", "v1alpha", "v1"].flatMap(routesOf)
