import type { InternalRequest } from "../../../internal/request.js"
import { randomId, unixTime } from "../../../util/ids.js"
import type { ReplyHead, ReplyKind } from "../types.js"

/** Clients with strict types want this field, so a provider that has none gets ours. */
export const FINGERPRINT = "fp_dragoman"

export function replyHead(request: InternalRequest, object: ReplyKind, prefix = "chatcmpl-"): ReplyHead {
  return { id: randomId(prefix), object, created: unixTime(), model: request.model }
}
