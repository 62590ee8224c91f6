import { invalid } from "../../internal/errors.js"
import { Losses } from "../../internal/losses.js"
import { ResponseBuilder } from "../../openai/responses/inbound/build-response.js"
import {
  requireHistory,
  responseOf,
  streamedAfter,
  writeStream,
} from "../../openai/responses/inbound/stored-routes.js"
import { writeError } from "../../openai/shared/inbound/write-error.js"
import { SSE_WITH_DONE } from "../../openai/shared/inbound/write-stream.js"
import { RESOURCE_MARK } from "../../resources.js"
import type { Route } from "../../routes.js"
import { isObject, type JsonObject } from "../../util/json.js"
import { type JobCall, jobRoute } from "../jobs.js"
import {
  BACKGROUND_MARK,
  type Background,
  type BackgroundFormat,
  backgroundResourceOf,
} from "./background.js"
import { Backgrounds } from "./backgrounds.js"

const PATH = "/v1/responses/:name"
const LAST_EVENTS = ["response.completed", "response.incomplete", "response.failed"]

function replyIn({ response }: JsonObject): JsonObject | undefined {
  return isObject(response) ? response : undefined
}

export const backgroundResponses: BackgroundFormat = {
  kind: "background-response",
  takes: (path) => path === "/v1/responses",
  nameOf: (id) => id.replace(RESOURCE_MARK, `resp_${BACKGROUND_MARK}`),
  open(request, id) {
    const empty = new ResponseBuilder(request, { losses: new Losses() }).snapshot("in_progress")
    const response = { ...empty, id, status: "queued", background: true }
    return ["response.created", "response.queued"].map((type, at) => ({
      type,
      response,
      sequence_number: at,
    }))
  },
  adopt(event, sequence_number, { id, created_at }) {
    if (event.type === "response.created") return undefined
    const reply = replyIn(event)
    return { ...event, response: reply && { ...reply, id, created_at, background: true }, sequence_number }
  },
  replyIn,
  isLast: ({ type }) => LAST_EVENTS.includes(String(type)),
  isInHistory(last, name) {
    const reply = replyIn(last)
    return reply?.id === name && reply.store !== false && reply.status !== "failed"
  },
  // The protocol has no event for a cancellation, and OpenAI's SDK throws on one that it does not know.
  breakOff(reply, sequence_number, failure) {
    if (!failure)
      return { type: "response.incomplete", response: { ...reply, status: "cancelled" }, sequence_number }
    const { code, message } = writeError(failure)
    const response = { ...reply, status: "failed", error: { code: code ?? "invalid_prompt", message } }
    return { type: "response.failed", response, sequence_number }
  },
  frame: (json) => SSE_WITH_DONE.event(json, JSON.parse(json).type),
  end: SSE_WITH_DONE.end ?? "",
}

/** A route that takes only the ids of background responses. `found` is absent if a response's events are not kept. */
function backgroundRoute(
  method: Route["method"],
  path: string,
  answer: (call: JobCall, backgrounds: Backgrounds, found?: Background) => Promise<JsonObject | Response>,
): Route {
  const route = jobRoute(method, path, async (call) => {
    const backgrounds = new Backgrounds(backgroundResponses, call)
    return answer(call, backgrounds, await backgrounds.find(backgroundResourceOf(call.name) ?? ""))
  })
  return { ...route, when: (wire) => wire.path?.includes(`/responses/resp_${BACKGROUND_MARK}`) === true }
}

async function readFromHistory({ archive, name }: JobCall): Promise<JsonObject> {
  return { ...responseOf(await requireHistory(archive, name)), background: true }
}

async function retrieve(
  call: JobCall,
  backgrounds: Backgrounds,
  found?: Background,
): Promise<JsonObject | Response> {
  const after = streamedAfter(call.wire)
  if (found) return after === undefined ? backgrounds.reply(found) : backgrounds.follow(found, after)
  const response = await readFromHistory(call)
  if (after === undefined) return response
  // A replay from the history has other events, whose numbers would not match those that the client has seen.
  if (after >= 0)
    throw invalid("starting_after", "works for an hour after a response's end. Stream it from the start")
  return new Response(writeStream(response, call.wire), { headers: { "content-type": "text/event-stream" } })
}

export const backgroundResponseRoutes = [
  backgroundRoute("GET", PATH, retrieve),
  backgroundRoute("DELETE", PATH, async ({ archive, name }, backgrounds, found) => {
    await (found ? backgrounds.delete(found) : requireHistory(archive, name))
    await archive.turns.delete(name)
    return { id: name, object: "response.deleted", deleted: true }
  }),
  backgroundRoute("POST", `${PATH}/cancel`, async (call, backgrounds, found) =>
    found ? backgrounds.reply(await backgrounds.cancel(found)) : readFromHistory(call),
  ),
  jobRoute("POST", `${PATH}/cancel`, async ({ archive, name }) => {
    await requireHistory(archive, name)
    throw invalid("response_id", "only a response that was created with background: true can be cancelled")
  }),
]
