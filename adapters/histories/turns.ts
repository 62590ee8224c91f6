import { newResourceId } from "../resources.js"
import type { JsonObject } from "../util/json.js"

// A history that a client leaves with us is a chain of turns, whatever its protocol calls it. Items are in that
// protocol's own wire format, as the client sent and received them.

/** One request's own items, and its reply's. */
export interface Turn {
  id: string
  input: unknown[]
  output: unknown[]
  /** Fields of its request that hold for later turns too, such as a thread's tools. */
  settings?: JsonObject
}

/** A turn, and all those that it continues. */
export interface History {
  /** The oldest is first. */
  turns: Turn[]
  /** The last turn's reply, without its output. */
  reply: JsonObject
  /** About its length as JSON. */
  bytes: number
  /** Set if only a WebSocket remembers it, so that no stored turn can refer to it. */
  unstored?: boolean
}

/** A turn that has no reply yet. It is plain data, since on the Worker another object stores it. */
export interface OpenTurn extends Omit<Turn, "output"> {
  /** What its protocol calls it, such as `response`. Without a kind it gets no record of its own. */
  kind?: string
  /** The id of the turn that it continues. */
  parent?: string
  /** The resource to whose items its input and output are added. */
  appendTo?: string
  /** Fields that were taken out of the request, and that the reply repeats. */
  echo?: JsonObject
}

export interface TurnReply {
  /** The reply's body, without its output. */
  response: JsonObject
  output: unknown[]
}

export interface ListedTurn {
  id: string
  kind: string
  createdMs: number
  expiresMs: number
  bytes: number
}

export interface TurnQuery {
  kind?: string
  /** Only those that follow this one. It may have been deleted. */
  after?: Pick<ListedTurn, "id" | "createdMs">
  limit: number
}

/** One key's stored turns. Another key's, and those that have expired, do not exist here. */
export interface Turns {
  history(kind: string, id: string): Promise<History | undefined>
  /** Those of these turns that exist, without the turns before them. */
  find(ids: readonly string[]): Promise<Turn[]>
  /** Quick however long the turns' inputs are. It may leave out a turn that `find` has. */
  outputs(ids: readonly string[]): Promise<Pick<Turn, "id" | "output">[]>
  /** The newest is first. */
  list(query: TurnQuery): Promise<ListedTurn[]>
  /** A later turn of the same chain keeps its whole history. */
  delete(id: string): Promise<void>
}

/** `prefix` is the protocol's own, such as `resp_`. */
export function newTurnId(prefix: string): string {
  return prefix + newResourceId()
}

/** Every item of these turns in order, and then `added`. */
export function itemsOf(turns: readonly Turn[], added: readonly unknown[] = []): unknown[] {
  const items: unknown[] = []
  for (const { input, output } of turns) {
    for (const item of input) items.push(item)
    for (const item of output) items.push(item)
  }
  return items.concat(added)
}

/** The settings that hold after these turns. */
export function settingsOf(turns: readonly Pick<Turn, "settings">[]): JsonObject {
  return turns.findLast(({ settings }) => settings)?.settings ?? {}
}

/** The turn with its whole history as its own input, for when the store does not have that history. */
export function detached(turn: OpenTurn, { turns }: History): OpenTurn {
  return {
    ...turn,
    parent: undefined,
    input: itemsOf(turns, turn.input),
    settings: settingsOf([...turns, turn]),
  }
}

/** The turn as the next one of a history, or as the first of a new one. */
export function openTurn(turn: OpenTurn, history?: History): OpenTurn {
  if (!history) return turn
  return history.unstored ? detached(turn, history) : { ...turn, parent: history.turns.at(-1)?.id }
}
