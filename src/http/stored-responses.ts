import { messageOf } from "../../adapters/internal/errors.js"
import type { ReplyContext } from "../../adapters/wire.js"
import type { Config } from "../config/config.js"
import type { StoredResponses } from "../storage/responses.js"
import type { IncomingRequest } from "./incoming-request.js"

/** Takes a caller's responses that are to be stored. */
export type ResponseKeeper = Pick<StoredResponses, "put">

export interface StoringReplyContext extends ReplyContext {
  /** Resolves once the store has answered. The reply ends only then, because a client may refer to it at once. */
  storing?: Promise<void>
}

/** What an adapter needs to write a reply, and to have it stored. */
export function replyContextOf(
  { record: { head }, emit }: IncomingRequest,
  responses: ResponseKeeper,
  config: Config,
): StoringReplyContext {
  const context: StoringReplyContext = {
    losses: head.losses,
    sealsInIds: config.server.seals_in_ids,
    stored: true,
    keep(id, record) {
      if (!context.stored) return
      context.storing = responses.put(id, record).catch((error: unknown) => {
        context.stored = false
        head.losses.add("store", "dropped", "unsupported-setting")
        emit({ type: "not-stored", reason: messageOf(error) })
      })
    },
  }
  return context
}
