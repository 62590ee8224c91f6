import { isObject } from "../../adapters/util/json.js"
import type { Accepted, Case } from "./cases.js"

export interface Call {
  name: string
  /** Absent if they were not valid JSON. */
  arguments?: unknown
}

/** The leaderboard ignores case, spaces and some punctuation, so that "April 1, 2024" is "april 1 2024". */
function normalized(text: string): string {
  return text
    .toLowerCase()
    .replace(/[ ,./_*^-]/g, "")
    .replaceAll("'", '"')
}

function fits(value: unknown, wanted: unknown): boolean {
  if (typeof wanted === "string") return typeof value === "string" && normalized(value) === normalized(wanted)
  if (Array.isArray(wanted))
    return (
      Array.isArray(value) &&
      value.length === wanted.length &&
      value.every((item, at) => fits(item, wanted[at]))
    )
  return isObject(wanted) ? membersFit(value, wanted as Accepted) : value === wanted
}

function membersFit(value: unknown, accepted: Accepted): boolean {
  if (!isObject(value)) return false
  return Object.keys({ ...accepted, ...value }).every((key) => {
    const options = [accepted[key] ?? []].flat()
    return key in value ? options.some((option) => fits(value[key], option)) : options.includes("")
  })
}

/** Whether the calls are the expected ones, all of them and no others, in any order. */
export function isRight(calls: readonly Call[], expected: Case["expected"]): boolean {
  const [wanted, ...rest] = expected
  if (!wanted) return calls.length === 0
  return calls.some(
    (call, at) =>
      call.name === wanted.name &&
      membersFit(call.arguments, wanted.accepted) &&
      isRight(calls.toSpliced(at, 1), rest),
  )
}
