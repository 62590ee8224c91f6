import type { BaseAdapter } from "../../../adapters/base.js"
import { expandItems } from "../../../adapters/openai/responses/inbound/expand-items.js"
import { newResponseId } from "../../../adapters/openai/responses/inbound/ids.js"
import { inputItems } from "../../../adapters/openai/responses/inbound/parse-request.js"
import { storedBodyOf } from "../../../adapters/openai/responses/inbound/stored-responses.js"
import { RESPONSES } from "../../../adapters/openai/responses/protocol.js"
import type { WireRequest } from "../../../adapters/wire.js"
import type { PendingTurn } from "../../http/pending-turn.js"
import type { RelayedRequest } from "../frames.js"

/** The way to the Worker's store. */
export interface RelayedStorage extends Pick<RelayedRequest, "turn"> {
  sendRecord(id: string, record: object): void
}

/** A Worker of release 0.1.0 holds only responses, and expects each with its whole history. */
function wholeResponseTurn({ sendRecord }: RelayedStorage, wire: WireRequest): PendingTurn | undefined {
  const body = storedBodyOf(wire)
  if (!body) return undefined
  return {
    id: newResponseId(),
    async keep(id, { response, output }) {
      const input = expandItems(id, inputItems(body.input))
      sendRecord(id, { version: 1, input, response: { ...response, output } })
      return undefined
    },
  }
}

/** The turn of a request from the Worker, which stores it. If that fails, the Worker fails the reply. */
export function relayedTurn(
  storage: RelayedStorage,
  adapter: BaseAdapter,
  wire: WireRequest,
): PendingTurn | undefined {
  const { turn, sendRecord } = storage
  if (turn === undefined) return adapter.name === RESPONSES ? wholeResponseTurn(storage, wire) : undefined
  if (turn === null) return undefined
  return { id: turn.id, echo: turn.echo, keep: async (id, reply) => void sendRecord(id, reply) }
}
