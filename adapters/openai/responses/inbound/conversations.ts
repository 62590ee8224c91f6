import type { Recall } from "../../../histories/recall.js"
import { ProxyError } from "../../../internal/errors.js"
import { type Resource, resourceIdIn } from "../../../resources.js"
import type { Archive } from "../../../routes.js"
import { randomId } from "../../../util/ids.js"
import type { JsonObject } from "../../../util/json.js"
import { withIds } from "./expand-items.js"

// A conversation is a resource whose content is a log. An object there is an item, and a string is the id of an
// earlier item that has been deleted.

export const CONVERSATION = "conversation"

export type Conversation = Resource<{ metadata: Record<string, string> }>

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

/** The items that a log leaves. One that repeats an id gets another, so that it can be listed and deleted alone. */
export function liveItems(log: readonly unknown[]): JsonObject[] {
  const items = new Map<unknown, JsonObject>()
  for (const [at, entry] of (log as (JsonObject | string)[]).entries()) {
    if (typeof entry === "string") items.delete(entry)
    else if (!items.has(entry.id)) items.set(entry.id, entry)
    else items.set(`${entry.id}_${at}`, { ...entry, id: `${entry.id}_${at}` })
  }
  return [...items.values()]
}

export async function recallItems(recall: Recall, conversation: Conversation): Promise<JsonObject[]> {
  return liveItems(await recall.items(conversation))
}
