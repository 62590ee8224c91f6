import type { Extra } from "../../internal/extra.js"
import { omit } from "../../util/json.js"

/** An extra without the client's spelling of the fields that are written afresh, so that it cannot undo a repair. */
export function unsaid(extra: Extra | undefined, rewritten: Record<string, boolean>): Extra | undefined {
  const fields = Object.keys(rewritten).filter((field) => rewritten[field])
  return extra?.said && fields.length > 0 ? { ...extra, said: omit(extra.said, fields) } : extra
}
