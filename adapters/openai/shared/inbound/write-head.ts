import type { InternalRequest } from "../../../internal/request.js"
import { randomId, unixTime } from "../../../util/ids.js"
import type { ReplyHead, ReplyKind } from "../types.js"

/** Clients with strict types require `system_fingerprint`. This is sent when the provider gave none. */
export const FINGERPRINT = "fp_dragoman"

export function replyHead(request: InternalRequest, object: ReplyKind, prefix = "chatcmpl-"): ReplyHead {
  return { id: randomId(prefix), object, created: unixTime(), model: request.model }
}
