import * as z from "zod"
import { propertiesOf } from "../transform/schemas/walk.js"
import { isBlank, isObject, type JsonObject, tryParseExact } from "../util/json.js"
import type { CallForm, FunctionDefinition } from "./definition.js"

/** Many models write `null` for each parameter that they do not mean to give. */
function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls)
  if (!isObject(value)) return value
  const given = Object.entries(value).filter(([, member]) => member !== null)
  return Object.fromEntries(given.map(([key, member]) => [key, withoutNulls(member)]))
}

/** The arguments without the empty ones that this form has no use for, or `undefined` if they do not fit it. */
function inForm(values: JsonObject, form: CallForm, definition: FunctionDefinition): JsonObject | undefined {
  const { commands, needs = [], allows = [] } = form
  const { selector = "", parameters } = definition
  if (commands && !commands.includes(String(values[selector]))) return undefined
  if (!needs.every((key) => key in values)) return undefined
  const kept = { ...values }
  for (const key of Object.keys(propertiesOf(parameters))) {
    if (key === selector || needs.includes(key)) continue
    const value = values[key]
    if (isBlank(value)) delete kept[key]
    else if (allows.includes(key)) continue
    else if (value === 0 || value === false) delete kept[key]
    else return undefined
  }
  return kept
}

/** No definition nests deeper. The bound keeps a model's output from exhausting the stack. */
const MAX_DEPTH = 8

function isShallow(value: unknown, depth = 0): boolean {
  if (!isObject(value) && !Array.isArray(value)) return true
  return depth < MAX_DEPTH && Object.values(value).every((member) => isShallow(member, depth + 1))
}

/**
 * A call's arguments, or `undefined` unless they fit the function. Nothing is guessed: a client takes a missing
 * `new_str` for a deletion, and a click without a `coordinate` for one wherever the pointer is.
 */
export function checkArguments(text: string, definition: FunctionDefinition): JsonObject | undefined {
  const parsed = tryParseExact(text)
  if (!isObject(parsed) || !isShallow(parsed)) return undefined
  const given = withoutNulls(parsed) as JsonObject
  const values = definition.forms
    ? definition.forms.map((form) => inForm(given, form, definition)).find(Boolean)
    : given
  if (!values) return undefined
  const withPlainNumbers = JSON.parse(JSON.stringify(values))
  return z.fromJSONSchema(definition.parameters).safeParse(withPlainNumbers).success ? values : undefined
}
