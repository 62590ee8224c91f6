import type { Summary } from "../internal/context-edits.js"
import type { Losses } from "../internal/losses.js"
import type { NativePart } from "../internal/parts.js"
import type { InternalRequest } from "../internal/request.js"
import type { Finish, Usage } from "../internal/response.js"
import type { JsonObject } from "../util/json.js"

/** A summary as one protocol streams it: a part, any events about it, and its final value. */
export interface WrittenSummary {
  part: NativePart
  events: JsonObject[]
  value: JsonObject
}

/** How one protocol spells compaction, for when we compact in place of its provider. */
export interface Compactor {
  /** The request without the wire fields that ask for the edits. */
  withoutEdits(request: InternalRequest): InternalRequest
  writeSummary(summary: Summary, losses: Losses): WrittenSummary
  /** The finish of a reply that ends after the summary. */
  paused: Finish
  /** The usage to report to the client, from that of the summary and of any answer that followed it. */
  writeUsage(summary: Usage, answer: Usage | undefined): Usage
}
