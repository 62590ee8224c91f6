import { type Recall, type Recalled, withFields } from "../../histories/recall.js"
import { type History, itemsOf, newTurnId, openTurn, type Turn } from "../../histories/turns.js"
import { ProxyError } from "../../internal/errors.js"
import { resourceIdIn } from "../../resources.js"
import type { Archive } from "../../routes.js"
import { isObject } from "../../util/json.js"
import { check } from "../../util/validate.js"
import { verbatim } from "../../util/vendor-types.js"
import type { ReplyContext, WireRequest } from "../../wire.js"
import { inputItems, inputSteps } from "./parse-input.js"
import { requestSchema } from "./schema.js"
import type { Interaction, Step } from "./types.js"

const KIND = "interaction"

export interface StoredInteraction {
  /** Its `steps` are the model's. */
  interaction: Interaction
  input: Step[]
}

export function newInteractionId(): string {
  return newTurnId("int_")
}

function notFound(id: string, param: string): ProxyError {
  const reason = resourceIdIn(id)
    ? "It may have expired, been deleted, or been made with store: false."
    : "Only ids that Dragoman issued can be used, not Google's own."
  return new ProxyError("not-found", `${param}: the interaction '${id}' was not found. ${reason}`, { param })
}

export function keepInteraction({ steps, ...response }: Interaction, { turn }: ReplyContext): void {
  turn?.keep(response.id, { response, output: steps })
}

export async function readInteraction({ turns }: Archive, id: string): Promise<StoredInteraction> {
  const history = await turns.history(KIND, id)
  if (!history) throw notFound(id, "id")
  const { input, output } = history.turns.at(-1) as Turn
  return { interaction: verbatim({ ...history.reply, steps: output }), input: verbatim(input) }
}

function recalled(wire: WireRequest, input: unknown, stores: boolean, history?: History): Recalled {
  return {
    wire: history ? withFields(wire, { input: itemsOf(history.turns, inputItems(input)) }) : wire,
    turn: stores
      ? openTurn({ kind: KIND, id: newInteractionId(), input: inputSteps(input) }, history)
      : undefined,
  }
}

async function continueFrom(id: string, wire: WireRequest, recall: Recall): Promise<Recalled> {
  const { input, store } = check(requestSchema, wire.body)
  const history = await recall.history(KIND, id)
  if (!history) throw notFound(id, "previous_interaction_id")
  return recalled(wire, input, store !== false, history)
}

/** Puts the steps of earlier interactions before the input. As at Google, their instruction and tools do not carry over. */
export function recall(wire: WireRequest, held: Recall): Recalled | Promise<Recalled> | undefined {
  if (!isObject(wire.body)) return undefined
  const { previous_interaction_id: previous, input, store } = wire.body
  return previous ? continueFrom(String(previous), wire, held) : recalled(wire, input, store !== false)
}
