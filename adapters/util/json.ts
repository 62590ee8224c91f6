import { ExactNumber, parseExactJson, parseWireJson } from "./json-numbers.js"

/** A JSON object. Members that are `undefined` vanish when it is serialised. */
export type JsonObject = { [key: string]: unknown }

export function isObject(value: unknown): value is JsonObject {
  return (
    typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber)
  )
}

function lenient(parse: (text: string) => unknown): (text: string) => unknown {
  return (text) => {
    try {
      return parse(text)
    } catch {
      return undefined
    }
  }
}

/** The parsed text, or `undefined` where it is not JSON. */
export const tryParse = lenient(JSON.parse)
/** `tryParse` for arguments, a result or a schema. */
export const tryParseExact = lenient(parseExactJson)
/** `tryParse` for a protocol's request, reply, event or history. */
export const tryParseWire = lenient(parseWireJson)

/** Whether a value is null, `""`, `[]`, or an object whose members are all null. */
export function isBlank(value: unknown): boolean {
  if (value == null || value === "") return true
  if (Array.isArray(value)) return value.length === 0
  if (!isObject(value)) return false
  for (const key in value) if (value[key] != null) return false
  return true
}

export function unlessBlank<T>(value: T): NonNullable<T> | undefined {
  return isBlank(value) ? undefined : (value ?? undefined)
}

/** Reads a table by an untrusted key, such as "constructor", without finding inherited members. */
export function lookup<T>(table: Readonly<Record<string, T>>, key: string | null | undefined): T | undefined {
  return key != null && Object.hasOwn(table, key) ? table[key] : undefined
}

/** The value at a dotted path, such as `nvext.top_k`. */
export function valueAt(object: unknown, path: string): unknown {
  return path.split(".").reduce((at, key) => (isObject(at) ? at[key] : undefined), object)
}

/** A plain loop, for speed: this runs for every message of a request, and usually selects nothing. */
function select(object: object, keys: readonly string[], listed: boolean): JsonObject {
  const chosen: JsonObject = {}
  for (const key in object)
    if (keys.includes(key) === listed && key !== "__proto__") chosen[key] = object[key as keyof object]
  return chosen
}

export function omit(object: object, keys: readonly string[]): JsonObject {
  return select(object, keys, false)
}

export function pick(object: object, keys: readonly string[]): JsonObject {
  return select(object, keys, true)
}

export function asList<T>(value: T | T[] | null | undefined): T[] {
  if (value == null) return []
  return Array.isArray(value) ? value : [value]
}

/** The string that each object of a list has under this key. */
export function stringsUnder(list: unknown, key: string): string[] {
  return asList(list).flatMap((item) => (isObject(item) && typeof item[key] === "string" ? [item[key]] : []))
}

const SURROGATE_ESCAPE = /\\u[dD][89a-fA-F]/
/** An escaped backslash, a pair of surrogates, or a lone one, which alone is captured. */
const ESCAPES = /\\(?:\\|ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}|(ud[89a-f][\da-f]{2}))/gi

/** Clients cut long texts in the middle of an emoji, and strict providers refuse the half. It becomes U+FFFD. */
export function withoutLoneSurrogates(json: string): string {
  if (!SURROGATE_ESCAPE.test(json)) return json
  return json.replace(ESCAPES, (sequence, lone) => (lone ? "\\ufffd" : sequence))
}
