import { stringifyJson } from "./json-numbers.js"

/** For a field that should hold text, which some send as parsed JSON. A missing value is the empty text. */
export function asJsonText(value: unknown): string {
  if (value == null) return ""
  return typeof value === "string" ? value : stringifyJson(value)
}
