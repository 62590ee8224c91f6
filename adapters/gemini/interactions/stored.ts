import { type Recall, type Recalled, withFields } from "../../histories/recall.js"
import { itemsOf, type OpenTurn, openTurn, settingsOf, type Turn } from "../../histories/turns.js"
import { ProxyError } from "../../internal/errors.js"
import { resourceIdIn } from "../../resources.js"
import type { Archive } from "../../routes.js"
import { isObject, type JsonObject } from "../../util/json.js"
import { check } from "../../util/validate.js"
import { verbatim } from "../../util/vendor-types.js"
import type { ReplyContext, WireRequest } from "../../wire.js"
import { recallCache } from "../inbound/cached-contents.js"
import { bareName } from "../protocol.js"
import { isOwnId, newInteractionId } from "./ids.js"
import { inputItems, inputSteps } from "./parse-input.js"
import { refuseUnsupported } from "./parse-request.js"
import { requestSchema } from "./schema.js"
import type { Interaction, Step } from "./types.js"

const KIND = "interaction"

export interface StoredInteraction {
  /** Its `steps` are the model's. */
  interaction: Interaction
  input: Step[]
}

export function interactionNotFound(id: string, param: string): ProxyError {
  const reason = isOwnId(id)
    ? "It may not have finished, have expired, been deleted, or been made with store: false."
    : "Only ids that Dragoman issued can be used, not Google's own."
  return new ProxyError("not-found", `${param}: the interaction '${id}' was not found. ${reason}`, { param })
}

export function keepInteraction({ steps, ...response }: Interaction, { turn }: ReplyContext): void {
  turn?.keep(response.id, { response, output: steps })
}

export async function readInteraction({ turns }: Archive, id: string): Promise<StoredInteraction> {
  const history = await turns.history(KIND, id)
  if (!history) throw interactionNotFound(id, "id")
  const { input, output } = history.turns.at(-1) as Turn
  return { interaction: verbatim({ ...history.reply, steps: output }), input: verbatim(input) }
}

/** The turn to store. One that gets no record still gives the reply its id and its `previous_interaction_id`. */
function newTurn(wire: WireRequest, body: JsonObject): OpenTurn {
  const { input, store, previous_interaction_id, cached_content } = body
  const turn = { id: wire.replyId ?? newInteractionId(), echo: { previous_interaction_id } }
  if (store === false) return { ...turn, input: [] }
  return {
    ...turn,
    kind: KIND,
    input: inputSteps(input),
    settings: cached_content ? { cached_content } : undefined,
  }
}

/** What the request's cached content holds, or else the contents of its history's. One of Google's stays a name. */
async function cachedFor(held: Recall, named: unknown): Promise<unknown> {
  const name = named || settingsOf(held.continued?.turns ?? []).cached_content
  if (!resourceIdIn(name)) return name
  const prefix = await recallCache(held, String(name))
  return named ? prefix : { contents: prefix.contents }
}

async function fillIn(wire: WireRequest, turn: OpenTurn, held: Recall): Promise<Recalled> {
  const { input, previous_interaction_id: previous, cached_content } = check(requestSchema, wire.body)
  const history = previous ? await held.history(KIND, previous) : undefined
  if (previous && !history) throw interactionNotFound(previous, "previous_interaction_id")
  const fields = {
    input: history ? itemsOf(history.turns, inputItems(input)) : input,
    cached_content: await cachedFor(held, cached_content),
    previous_interaction_id: undefined,
  }
  return { wire: withFields(wire, fields), turn: openTurn(turn, history) }
}

/** The Worker chooses a model by the body's `model` without parsing the request, and knows no prefix `models/`. */
function withBareModel(wire: WireRequest, { model }: JsonObject): WireRequest {
  const bare = typeof model === "string" ? bareName(model) : model
  return bare === model ? wire : withFields(wire, { model: bare })
}

/**
 * Puts a cached content, and the steps of earlier interactions, before the input. As at Google, those interactions'
 * instruction and tools do not carry over.
 */
export function recall(given: WireRequest, held: Recall): Recalled | Promise<Recalled> | undefined {
  const { body } = given
  if (!isObject(body)) return undefined
  // An agent's request names no model, and the Worker would look for one first.
  refuseUnsupported(body)
  const wire = withBareModel(given, body)
  const turn = newTurn(wire, body)
  return body.previous_interaction_id || body.cached_content ? fillIn(wire, turn, held) : { wire, turn }
}
