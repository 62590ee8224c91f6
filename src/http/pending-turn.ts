import type { OpenTurn, TurnReply } from "../../adapters/histories/turns.js"
import type { ReplyContext } from "../../adapters/wire.js"
import type { Config } from "../config/config.js"
import type { IncomingRequest } from "./incoming-request.js"

/** A turn that is stored once it has its reply. */
export interface PendingTurn extends Pick<OpenTurn, "id" | "echo"> {
  /** Absent on a machine behind the tunnel, where the Worker has it. */
  open?: OpenTurn
  /** As `keepTurn`: resolves to the reason if the turn got no record, and rejects if the reply must fail. */
  keep(id: string, reply: TurnReply): Promise<string | undefined>
}

export interface StoringReplyContext extends ReplyContext {
  /** Settles once the store has answered. The reply ends only then, because a client may refer to it at once. */
  storing?: Promise<void>
}

/** What an adapter needs to write a reply, and to have it stored. */
export function replyContextOf(
  { record: { head }, emit }: IncomingRequest,
  turn: PendingTurn | undefined,
  config: Config,
): StoringReplyContext {
  const context: StoringReplyContext = {
    losses: head.losses,
    sealsInIds: config.server.seals_in_ids,
    stored: true,
    turn: undefined,
  }
  if (!turn) return context

  function noteFailure(reason: string | undefined): void {
    if (reason === undefined) return
    context.stored = false
    head.losses.add("store", "dropped", "unsupported-setting")
    emit({ type: "not-stored", reason })
  }

  context.turn = {
    id: turn.id,
    echo: turn.echo,
    keep(id, reply) {
      context.storing ??= turn.keep(id, reply).then(noteFailure)
    },
  }
  return context
}
