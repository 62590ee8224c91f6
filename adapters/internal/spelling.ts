import { isBlank, type JsonObject } from "../util/json.js"
import type { Setting } from "./settings.js"

/**
 * The wire fields in which a client or a provider wrote one value of the internal model. A protocol often has several
 * ways to write a value, as with `reasoning_effort` and `thinking`, and a server may read only one of them.
 */
export interface Spelling {
  fields: JsonObject
  /** The value that the fields were parsed to. */
  parsed: unknown
}

/** The values whose spelling is kept. */
export type SpelledValue =
  | Setting
  | "reasoning"
  | "format"
  | "tools"
  | "toolChoice"
  | "tokenLimitField"
  | "type"
  | "content"
  | "cache"
  | "finish"
  | "usage"

export type Spellings = { [Value in SpelledValue]?: Spelling }

/** The members of an `Extra` that are read here. */
interface SpellingHolder {
  protocol: string
  spellings?: Spellings
}

/** Pairs wire fields with their parsed value, or with a list of values. It is `undefined` if no field was sent. */
export function spelling(fields: JsonObject, parsed: unknown): Spelling | undefined {
  if (isBlank(fields)) return undefined
  // A copy, so that `request.tools.push(tool)` counts as a change.
  return { fields, parsed: Array.isArray(parsed) ? [...parsed] : parsed }
}

/** Objects are compared by identity: to change one, code replaces it. */
function isSame(parsed: unknown, current: unknown): boolean {
  if (!Array.isArray(parsed) || !Array.isArray(current)) return parsed === current
  return parsed.length === current.length && parsed.every((member, at) => isSame(member, current[at]))
}

/**
 * A value's spelling, which may be out of date. A writer may take its style from this, such as which of two names
 * the client uses. Only `replay` gives fields that may be sent.
 */
export function spellingOf(
  protocol: string,
  extra: SpellingHolder | undefined,
  value: SpelledValue,
): Spelling | undefined {
  return extra?.protocol === protocol ? extra.spellings?.[value] : undefined
}

/**
 * The fields in which a value came, if they belong to `protocol` and `current` is still what they were parsed to.
 * Otherwise the caller writes `current` in its own way. So code that changes a value need not know of spellings.
 */
export function replay(
  protocol: string,
  extra: SpellingHolder | undefined,
  value: SpelledValue,
  current: unknown,
): JsonObject | undefined {
  const kept = spellingOf(protocol, extra, value)
  return kept && isSame(kept.parsed, current) ? kept.fields : undefined
}
