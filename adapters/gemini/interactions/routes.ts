import { invalid } from "../../internal/errors.js"
import { type Background, backgroundResourceOf } from "../../jobs/background/background.js"
import { Backgrounds } from "../../jobs/background/backgrounds.js"
import { type JobCall, jobRoute } from "../../jobs/jobs.js"
import type { Route } from "../../routes.js"
import { asList, type JsonObject } from "../../util/json.js"
import { asJsonText } from "../../util/json-text.js"
import { queryOf } from "../../wire.js"
import { VERSIONS } from "../protocol.js"
import { backgroundInteractions } from "./background.js"
import { INTERACTIONS_SSE, replayEvents, unknownEvent } from "./events.js"
import { interactionNotFound, readInteraction } from "./stored.js"
import type { Interaction } from "./types.js"

interface Running {
  backgrounds: Backgrounds
  found: Background
}

/** `undefined` if the id is not that of a background interaction. */
async function findBackground(call: JobCall): Promise<Running | undefined> {
  const resource = backgroundResourceOf(call.name)
  if (!resource) return undefined
  const backgrounds = new Backgrounds(backgroundInteractions, call)
  const found = await backgrounds.find(resource)
  if (!found) throw interactionNotFound(call.name, "id")
  return { backgrounds, found }
}

function follow({ backgrounds, found }: Running, lastEventId: string | undefined): Response {
  if (lastEventId === undefined) return backgrounds.follow(found)
  if (!/^\d+$/.test(lastEventId) || Number(lastEventId) >= found.fields.log.count) throw unknownEvent()
  return backgrounds.follow(found, Number(lastEventId))
}

function replay(interaction: Interaction, lastEventId: string | undefined): Response {
  const { event, end, contentType } = INTERACTIONS_SSE
  const frames = replayEvents(interaction, lastEventId).map((sent) =>
    event(asJsonText(sent), sent.event_type),
  )
  return new Response(frames.join("") + end, { headers: { "content-type": contentType } })
}

/** The interaction as it now stands. A background one has no input to show until it has been stored as a turn. */
async function current(
  call: JobCall,
  running?: Running,
): Promise<{ interaction: JsonObject; input: unknown[] }> {
  if (!running) return readInteraction(call.archive, call.name)
  const interaction = await running.backgrounds.reply(running.found)
  const [turn] = running.found.fields.hasEnded ? await call.archive.turns.find([call.name]) : []
  return { interaction, input: turn?.input ?? [] }
}

async function get(call: JobCall): Promise<JsonObject | Response> {
  const query = queryOf(call.wire)
  const isSet = (name: string): boolean => query.get(name)?.toLowerCase() === "true"
  const lastEventId = query.get("last_event_id") || undefined
  const running = await findBackground(call)
  if (isSet("stream")) {
    if (running) return follow(running, lastEventId)
    return replay((await readInteraction(call.archive, call.name)).interaction, lastEventId)
  }
  if (lastEventId) throw invalid("last_event_id", "needs stream=true")
  const { interaction, input } = await current(call, running)
  const steps = input.concat(asList(interaction.steps))
  return { ...interaction, steps, input: isSet("include_input") ? input : undefined }
}

async function remove(call: JobCall): Promise<JsonObject> {
  const running = await findBackground(call)
  if (running) await running.backgrounds.delete(running.found)
  else await readInteraction(call.archive, call.name)
  await call.archive.turns.delete(call.name)
  return {}
}

async function cancel(call: JobCall): Promise<JsonObject> {
  const running = await findBackground(call)
  if (running) return running.backgrounds.reply(await running.backgrounds.cancel(running.found))
  await readInteraction(call.archive, call.name)
  throw invalid("id", "only an interaction that was created with background: true can be cancelled")
}

function routesOf(version: string): Route[] {
  const path = `/${version}/interactions`
  return [
    { method: "POST", path, action: "generate" },
    jobRoute("GET", `${path}/:name`, get),
    jobRoute("DELETE", `${path}/:name`, remove),
    jobRoute("POST", `${path}/:name/cancel`, cancel),
  ]
}

export const routes: Route[] = VERSIONS.flatMap(routesOf)
