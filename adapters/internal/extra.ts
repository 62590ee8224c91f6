import { isObject, type JsonObject } from "../util/json.js"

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
  nested?: Record<string, JsonObject>
  /**
   * The original wire values of fields that we do model. On the same protocol they replace what we would
   * write.
   */
  said?: JsonObject
  /** The whole wire object, where we model it as another kind. On the same protocol it goes out as it came. */
  whole?: JsonObject
}

function hasMembers(object: JsonObject | undefined): boolean {
  for (const key in object) if (object[key] !== undefined) return true
  return false
}

export function extraOf(
  protocol: Protocol,
  fields: JsonObject,
  { nested, said }: Pick<Extra, "nested" | "said"> = {},
): Extra | undefined {
  const any = hasMembers(fields) || hasMembers(said) || (nested && Object.values(nested).some(hasMembers))
  return any ? { protocol, fields, nested, said } : undefined
}

function overlay(base: JsonObject, top: object | undefined): JsonObject {
  const defined = Object.entries(top ?? {}).filter(([, value]) => value !== undefined)
  return { ...base, ...Object.fromEntries(defined) }
}

/** The fields of an extra as they go on the wire. There are none if it belongs to another protocol. */
export function extraFields(protocol: Protocol, extra: Extra | undefined): JsonObject {
  return withExtra<JsonObject>(protocol, {}, extra)
}

/**
 * The wire object with its extra written back, if the extra belongs to this protocol. `Wire` is never
 * inferred from the object, so that the object's fields are checked against the type that the caller expects.
 */
export function withExtra<Wire extends object = never>(
  protocol: Protocol,
  wire: NoInfer<Wire>,
  extra: Extra | undefined,
): Wire {
  if (extra?.protocol !== protocol) return wire
  if (extra.whole) return extra.whole as Wire
  const merged = overlay(extra.fields, wire)
  for (const [key, fields] of Object.entries(extra.nested ?? {})) {
    const own = merged[key]
    if (hasMembers(fields)) merged[key] = overlay(fields, isObject(own) ? own : {})
  }
  return overlay(merged, extra.said) as Wire
}

/** Every unmodelled field of an extra, with a dotted path for the nested ones. */
export function unmodelledFields(extra: Extra): [path: string, value: unknown][] {
  const nested = Object.entries(extra.nested ?? {}).flatMap(([group, fields]) =>
    Object.entries(fields).map(([key, value]): [string, unknown] => [`${group}.${key}`, value]),
  )
  return [...Object.entries(extra.fields), ...nested]
}
