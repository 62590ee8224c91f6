import { randomInt } from "node:crypto"
import type { JsonObject } from "../../../adapters/util/json.js"
import { stringifySpelling } from "../../../adapters/util/json-numbers.js"

/** A stand-in has 15 digits, so a double holds it exactly, and both Jinja engines print it in full. */
const LEAST_STAND_IN = 1e14
const STAND_IN = /\d{15}/g

/**
 * Renders a plain JSON copy of the variables. Jinja would round a number such as 1234567890123456789, and print `1.0`
 * as `1`. So the template gets a random integer in its place, which the number's digits replace in the prompt.
 */
export function renderWithDigits(render: (variables: JsonObject) => string, variables: JsonObject): string {
  const digitsByStandIn = new Map<string, string>()
  const first = LEAST_STAND_IN + randomInt(LEAST_STAND_IN)
  const json = stringifySpelling(variables, (digits) => {
    const standIn = String(first + digitsByStandIn.size)
    digitsByStandIn.set(standIn, digits)
    return standIn
  })
  const prompt = render(JSON.parse(json))
  if (digitsByStandIn.size === 0) return prompt
  return prompt.replace(STAND_IN, (found) => digitsByStandIn.get(found) ?? found)
}
