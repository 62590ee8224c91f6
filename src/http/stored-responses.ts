import type { Archive } from "../../adapters/routes.js"
import type { ReplyContext } from "../../adapters/wire.js"
import type { Caller } from "../caller.js"
import { recordKey, type Store } from "../storage/store.js"
import type { IncomingRequest } from "./incoming-request.js"
import type { AppOptions } from "./options.js"

/** The stored responses of one caller. */
export function archiveOf({ id: caller }: Caller, store: Store): Archive {
  return {
    get: (id) => store.get(recordKey(caller, id)),
    delete: (id) => store.delete(recordKey(caller, id)),
  }
}

export interface StoringReplyContext extends ReplyContext {
  /** Resolves once the response is stored. The reply ends only then, because a client may refer to it at once. */
  stored?: Promise<void>
}

/** What an adapter needs to write a reply, and to have it stored. */
export function replyContextOf(
  { record: { head, caller }, relayed }: IncomingRequest,
  { config, store }: AppOptions,
): StoringReplyContext {
  const context: StoringReplyContext = {
    losses: head.losses,
    sealsInIds: config.server.seals_in_ids,
    keep(id, record) {
      if (relayed) return relayed.keep(id, record)
      context.stored = store
        .put(recordKey(caller.id, id), record)
        .catch(() => head.losses.add("store", "dropped", "unsupported-setting"))
    },
  }
  return context
}
