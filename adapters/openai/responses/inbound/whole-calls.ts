import type { Losses } from "../../../internal/losses.js"
import type { OutputPart, ToolCallPart } from "../../../internal/parts.js"
import type { InternalRequest } from "../../../internal/request.js"
import { verbatim } from "../../../util/vendor-types.js"
import { vendorItemOf } from "../../../vendor-tools/responses/items.js"
import type { OutputItem } from "../types.js"
import { isSearchCall, writeSearchCall } from "./tool-search.js"

/**
 * Whether a call's item holds its arguments as an object, as a tool search's and a shell's do. OpenAI's SDK knows no
 * event that streams those, so the item goes out whole.
 */
export function isWholeCall(part: OutputPart, request: InternalRequest): boolean {
  return part.type === "tool-call" && (vendorItemOf(part) !== undefined || isSearchCall(part, request))
}

export function writeWholeCall(call: ToolCallPart, id: string, losses: Losses): OutputItem {
  const item = vendorItemOf(call)
  return verbatim(item ? { ...item, id, status: "completed" } : writeSearchCall(call, id, losses))
}
