import { omit } from "../util/json.js"
import type { Extra } from "./extra.js"

/** Forgets how the client spelt these fields. Without that, a change to them would be undone on its own protocol. */
export function withoutSaid(extra: Extra | undefined, fields: readonly string[]): Extra | undefined {
  return extra?.said ? { ...extra, said: omit(extra.said, fields) } : extra
}
