import { type Recall, type Recalled, withFields } from "../../../histories/recall.js"
import { itemsOf, type OpenTurn, openTurn, settingsOf } from "../../../histories/turns.js"
import { invalid, ProxyError } from "../../../internal/errors.js"
import { resourceIdIn } from "../../../resources.js"
import { isObject, type JsonObject } from "../../../util/json.js"
import type { WireRequest } from "../../../wire.js"
import { COMPACT_PATH } from "./compaction.js"
import {
  type Conversation,
  conversationId,
  type Entry,
  findConversation,
  liveItems,
  newItems,
  readEntries,
  requireConversation,
} from "./conversations.js"
import { newResponseId, owningResponse } from "./ids.js"
import { isReference, resolveReferences } from "./item-references.js"
import { inputItems } from "./parse-request.js"

/** The kind of a stored response's turn. */
export const RESPONSE = "response"

/** What a chain's first response continued, other than a response of ours. */
type ChainStart = {
  /** A provider's. */
  previous_response_id?: unknown
  conversation?: unknown
  /** How many entries that conversation had. */
  length?: number
}

function isCompaction({ path }: WireRequest): boolean {
  return path?.startsWith(COMPACT_PATH) ?? false
}

/** The body of a request whose response is to be stored. */
export function storedBodyOf(wire: WireRequest): JsonObject | undefined {
  return isObject(wire.body) && wire.body.store !== false && !isCompaction(wire) ? wire.body : undefined
}

function newTurn(wire: WireRequest, input: unknown[], settings?: ChainStart): OpenTurn {
  return { kind: storedBodyOf(wire) && RESPONSE, id: wire.replyId ?? newResponseId(), input, settings }
}

/** A turn that is not stored is needed only to give a background reply the id that its client already has. */
function ifNeeded(wire: WireRequest, turn: OpenTurn): OpenTurn | undefined {
  return turn.kind || wire.replyId ? turn : undefined
}

function previousNotFound(id: unknown): ProxyError {
  const details = { param: "previous_response_id", code: "previous_response_not_found" }
  return new ProxyError("invalid-request", `Previous response with id '${id}' not found.`, details)
}

/** OpenAI refuses a continuation that answers a call which it never made, and clients then start a new chain. */
function checkOutputs(earlier: readonly unknown[], added: readonly unknown[]): void {
  const isOutput = ({ type }: JsonObject): boolean => String(type).endsWith("_output")
  const answers = (item: unknown): item is JsonObject =>
    isObject(item) && isOutput(item) && Boolean(item.call_id)
  if (!added.some(answers)) return
  const calls = new Set<unknown>()
  for (const item of [...earlier, ...added]) if (isObject(item) && !isOutput(item)) calls.add(item.call_id)
  const at = added.findIndex((item) => answers(item) && !calls.has(item.call_id))
  if (at >= 0) throw invalid(`input[${at}].call_id`, "names no tool call of this conversation")
}

/** OpenAI refuses an item that the history has already. The model would otherwise get that turn twice. */
function checkRepeats(earlier: readonly unknown[], own: readonly unknown[]): void {
  const idOf = (item: unknown): unknown => (isObject(item) ? item.id : undefined)
  if (!own.some(idOf)) return
  const held = new Set(earlier.map(idOf))
  const at = own.map(idOf).findIndex((id) => id && held.has(id))
  if (at >= 0) throw invalid(`input[${at}].id`, "is that of an item in the history. Send only what is new")
}

/** The request's own items, as they follow `earlier`. */
async function addedItems(recall: Recall, earlier: readonly unknown[], own: unknown[]): Promise<unknown[]> {
  checkRepeats(earlier, own)
  const added = await resolveReferences(recall, own, "input")
  checkOutputs(earlier, added)
  return added
}

async function recallEntries(recall: Recall, conversation: Conversation): Promise<Entry[]> {
  recall.count(conversation.bytes)
  const { entries } = await readEntries(recall.archive.resources, conversation)
  return entries
}

/** The items of the conversation in which a chain began, as they were then. */
async function itemsBefore(recall: Recall, start: ChainStart, previous: string): Promise<unknown[]> {
  if (!start.conversation) return []
  const conversation = await findConversation(recall.archive, start.conversation)
  if (!conversation) throw previousNotFound(previous)
  const entries = await recallEntries(recall, conversation)
  return liveItems(entries.slice(0, start.length))
}

async function continueResponse(
  wire: WireRequest,
  recall: Recall,
  own: unknown[],
  previous: string,
): Promise<Recalled> {
  const history = await recall.history(RESPONSE, previous)
  if (!history) throw previousNotFound(previous)
  const start: ChainStart = settingsOf(history.turns)
  if (start.previous_response_id) recall.leaveToProvider(previousNotFound(previous))
  const earlier = (await itemsBefore(recall, start, previous)).concat(itemsOf(history.turns))
  const input = await addedItems(recall, earlier, own)
  const fields = {
    input: earlier.concat(input),
    previous_response_id: start.previous_response_id ?? previous,
  }
  const turn = ifNeeded(wire, newTurn(wire, input))
  return { wire: withFields(wire, fields), turn: turn && openTurn(turn, history) }
}

async function continueConversation(
  wire: WireRequest,
  recall: Recall,
  own: unknown[],
  name: string,
): Promise<Recalled> {
  const conversation = await requireConversation(recall.archive, name, "conversation")
  const entries = await recallEntries(recall, conversation)
  const earlier = liveItems(entries)
  const input = newItems(conversation, await addedItems(recall, earlier, own))
  const id = conversationId(conversation)
  const turn: OpenTurn = {
    ...newTurn(wire, input, { conversation: id, length: entries.length }),
    appendTo: conversation.id,
    echo: { conversation: { id } },
  }
  return {
    wire: withFields(wire, { input: earlier.concat(input), conversation: undefined }),
    turn: isCompaction(wire) ? undefined : turn,
  }
}

/** For a request that continues nothing of ours. */
async function startChain(
  wire: WireRequest,
  recall: Recall,
  own: unknown[],
  start?: ChainStart,
): Promise<Recalled> {
  const input = await resolveReferences(recall, own, "input")
  return {
    wire: input === own ? wire : withFields(wire, { input }),
    turn: ifNeeded(wire, newTurn(wire, input, start)),
  }
}

function conversationNameIn({ conversation, previous_response_id }: JsonObject): string | undefined {
  if (conversation == null) return undefined
  const name = isObject(conversation) ? conversation.id : conversation
  if (typeof name !== "string") throw invalid("conversation", "expected an id, or an object that has one")
  if (!previous_response_id) return name
  const message = "conversation: cannot be used together with previous_response_id"
  throw new ProxyError("invalid-request", message, {
    param: "conversation",
    code: "mutually_exclusive_parameters",
  })
}

/** Fills in what `previous_response_id`, `conversation` and item references point to. */
export function recall(wire: WireRequest, recall: Recall): Recalled | Promise<Recalled> | undefined {
  if (!isObject(wire.body)) return undefined
  const own = inputItems(wire.body.input)
  const conversation = conversationNameIn(wire.body)
  if (conversation !== undefined) {
    if (resourceIdIn(conversation)) return continueConversation(wire, recall, own, conversation)
    recall.leaveToProvider(
      invalid("conversation", `'${conversation}' is not held here, or by this model's provider`),
    )
    return startChain(wire, recall, own, { conversation })
  }
  const previous = wire.body.previous_response_id
  if (previous) {
    const stored = owningResponse(previous)
    if (stored) return continueResponse(wire, recall, own, stored)
    recall.leaveToProvider(previousNotFound(previous))
    return startChain(wire, recall, own, { previous_response_id: previous })
  }
  if (own.some(isReference)) return startChain(wire, recall, own)
  return storedBodyOf(wire) || wire.replyId ? { wire, turn: newTurn(wire, own) } : undefined
}
