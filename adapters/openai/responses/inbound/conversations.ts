import { encodeItems, readItems } from "../../../histories/item-log.js"
import { ProxyError } from "../../../internal/errors.js"
import { type Resource, type Resources, resourceIdIn } from "../../../resources.js"
import type { Archive } from "../../../routes.js"
import { randomId } from "../../../util/ids.js"
import type { JsonObject } from "../../../util/json.js"
import { withIds } from "./expand-items.js"

// A conversation is a resource whose content is a list of items. A deleted item leaves its id in its place, so that
// a page's cursor, and a response's count of the entries before it, stay valid.

export const CONVERSATION = "conversation"

export type Conversation = Resource<{ metadata: Record<string, string> }>

/** An item, or the id of one that has been deleted. */
export type Entry = JsonObject | string

export function conversationId({ id }: Pick<Conversation, "id">): string {
  return `conv_${id}`
}

export async function findConversation(
  { resources }: Archive,
  name: unknown,
): Promise<Conversation | undefined> {
  const id = resourceIdIn(name)
  return id ? resources.get(CONVERSATION, id) : undefined
}

export async function requireConversation(
  archive: Archive,
  name: string,
  param: string,
): Promise<Conversation> {
  const conversation = await findConversation(archive, name)
  if (conversation) return conversation
  throw new ProxyError("not-found", `Conversation with id '${name}' not found.`, { param })
}

/** The items as they are added to a conversation, where each has an id. */
export function newItems(conversation: Pick<Conversation, "id">, input: readonly unknown[]): JsonObject[] {
  return withIds(conversationId(conversation), input, randomId("").slice(-12))
}

/** An item that repeats an id gets another, so that it can be listed and deleted alone. */
function withUniqueIds(entries: readonly Entry[]): Entry[] {
  const seen = new Set<unknown>()
  return entries.map((entry, at) => {
    if (typeof entry === "string") return entry
    if (seen.has(entry.id)) return { ...entry, id: `${entry.id}_${at}` }
    seen.add(entry.id)
    return entry
  })
}

/** A deletion moves the content, so a read counts only if the conversation's version is the same after it. */
export async function readEntries(
  resources: Resources,
  found: Conversation,
): Promise<{ entries: Entry[]; version: number }> {
  const reading = readItems(resources, found)
  await Promise.allSettled([reading])
  const latest: Conversation | undefined = await resources.get(CONVERSATION, found.id)
  if (latest && latest.version !== found.version) return readEntries(resources, latest)
  return { entries: withUniqueIds((await reading) as Entry[]), version: found.version }
}

export function liveItems(entries: readonly Entry[]): JsonObject[] {
  return entries.filter((entry) => typeof entry !== "string")
}

export function requireItem(entries: readonly Entry[], id: string | undefined): JsonObject {
  const item = liveItems(entries).find((item) => item.id === id)
  if (item) return item
  throw new ProxyError("not-found", `Item with id '${id}' not found.`, { param: "item_id" })
}

/** Resolves to false, and changes nothing, if another request wrote to the conversation meanwhile. */
export async function deleteItem(
  resources: Resources,
  conversation: Conversation,
  id: string | undefined,
): Promise<boolean> {
  const { entries, version } = await readEntries(resources, conversation)
  const content = encodeItems(entries.with(entries.indexOf(requireItem(entries, id)), String(id)))
  const change = { replaces: true, ifVersion: version, expiresMs: Date.now() + resources.lifetimeMs }
  return Boolean(await resources.append(conversation.id, content, change))
}
