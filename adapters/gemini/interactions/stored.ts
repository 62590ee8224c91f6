import { type Recall, type Recalled, withFields } from "../../histories/recall.js"
import { type History, itemsOf, openTurn, type Turn } from "../../histories/turns.js"
import { ProxyError } from "../../internal/errors.js"
import type { Archive } from "../../routes.js"
import { isObject } from "../../util/json.js"
import { check } from "../../util/validate.js"
import { verbatim } from "../../util/vendor-types.js"
import type { ReplyContext, WireRequest } from "../../wire.js"
import { isOwnId, newInteractionId } from "./ids.js"
import { inputItems, inputSteps } from "./parse-input.js"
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

function recalled(wire: WireRequest, input: unknown, stores: boolean, history?: History): Recalled {
  const filled = history ? withFields(wire, { input: itemsOf(history.turns, inputItems(input)) }) : wire
  // A turn that gets no record still gives the reply the id that a background request's client was told.
  if (!stores) return { wire: filled, turn: wire.replyId ? { id: wire.replyId, input: [] } : undefined }
  const turn = { kind: KIND, id: wire.replyId ?? newInteractionId(), input: inputSteps(input) }
  return { wire: filled, turn: openTurn(turn, history) }
}

async function continueFrom(id: string, wire: WireRequest, recall: Recall): Promise<Recalled> {
  const { input, store } = check(requestSchema, wire.body)
  const history = await recall.history(KIND, id)
  if (!history) throw interactionNotFound(id, "previous_interaction_id")
  return recalled(wire, input, store !== false, history)
}

/** Puts the steps of earlier interactions before the input. As at Google, their instruction and tools do not carry over. */
export function recall(wire: WireRequest, held: Recall): Recalled | Promise<Recalled> | undefined {
  if (!isObject(wire.body)) return undefined
  const { previous_interaction_id: previous, input, store } = wire.body
  return previous ? continueFrom(String(previous), wire, held) : recalled(wire, input, store !== false)
}
