import { assignDefined } from "../util/copy-with.js"
import { isObject, type JsonObject } from "../util/json.js"
import type { Spellings } from "./spelling.js"

/** A protocol's name, as in `openai-chat`. */
export type Protocol = string

/**
 * Wire fields that are kept with an internal object, and written back only to the protocol that they came
 * from.
 */
export interface Extra {
  protocol: Protocol
  /** Fields that we do not model. Another protocol drops them and reports a loss. */
  fields: JsonObject
  /** Unmodelled fields inside an object that we model in part, by that object's key. */
  nested?: Record<string, JsonObject | undefined>
  /** How the values that we do model were written. */
  spellings?: Spellings
}

function hasMembers(object: JsonObject | undefined): boolean {
  for (const key in object) if (object[key] !== undefined) return true
  return false
}

export function extraOf(
  protocol: Protocol,
  fields: JsonObject | undefined,
  more?: Pick<Extra, "nested" | "spellings">,
): Extra | undefined {
  const { nested, spellings } = more ?? {}
  let any = hasMembers(fields) || hasMembers(spellings)
  for (const group in nested) any ||= hasMembers(nested[group])
  return any ? { protocol, fields: fields ?? {}, nested, spellings } : undefined
}

/** The members of a wire object that its schema does not name. Most objects have none, and then nothing is copied. */
export function unmodelled(wire: unknown, { shape }: { shape: object }): JsonObject | undefined {
  let fields: JsonObject | undefined
  for (const key in wire as JsonObject) {
    if (Object.hasOwn(shape, key) || key === "__proto__") continue
    fields ??= {}
    fields[key] = (wire as JsonObject)[key]
  }
  return fields
}

/** Members of `top` that are `undefined` do not hide those of `base`. */
function overlay(base: JsonObject | undefined, top: object | undefined): JsonObject {
  return assignDefined(assignDefined({}, base), top)
}

/** The unmodelled fields as they go on the wire. There are none if it belongs to another protocol. */
export function extraFields(protocol: Protocol, extra: Extra | undefined): JsonObject {
  return withExtra<JsonObject>(protocol, {}, extra)
}

/**
 * The wire object with the unmodelled fields added, if the extra belongs to this protocol. `Wire` is never
 * inferred from the object, so that the object's fields are checked against the type that the caller expects.
 */
export function withExtra<Wire extends object = never>(
  protocol: Protocol,
  wire: NoInfer<Wire>,
  extra: Extra | undefined,
): Wire {
  if (extra?.protocol !== protocol) return wire
  const merged = overlay(extra.fields, wire)
  for (const group in extra.nested) {
    const [fields, own] = [extra.nested[group], merged[group]]
    if (hasMembers(fields)) merged[group] = overlay(fields, isObject(own) ? own : undefined)
  }
  return merged as Wire
}

/** Every unmodelled field of an extra, with a dotted path for the nested ones. */
export function unmodelledFields(extra: Extra): [path: string, value: unknown][] {
  const nested = Object.entries(extra.nested ?? {}).flatMap(([group, fields]) =>
    Object.entries(fields ?? {}).map(([key, value]): [string, unknown] => [`${group}.${key}`, value]),
  )
  return [...Object.entries(extra.fields), ...nested]
}
