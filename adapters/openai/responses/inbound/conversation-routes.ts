import type {
  Conversation as ConversationBody,
  ConversationDeletedResource,
} from "openai/resources/conversations/conversations"
import * as z from "zod"
import { appendItems, encodeItems } from "../../../histories/item-log.js"
import { Recall } from "../../../histories/recall.js"
import { invalid } from "../../../internal/errors.js"
import { newResourceId } from "../../../resources.js"
import type { Archive, Route, StoredRequest } from "../../../routes.js"
import { unixTime } from "../../../util/ids.js"
import type { JsonObject } from "../../../util/json.js"
import { anyObject, check, opt } from "../../../util/validate.js"
import {
  CONVERSATION,
  type Conversation,
  conversationId,
  deleteItem,
  type Entry,
  newItems,
  readEntries,
  requireConversation,
  requireItem,
} from "./conversations.js"
import { expandItem } from "./expand-items.js"
import { writeItemList, writeItemPage } from "./item-page.js"
import { isReference, resolveReferences } from "./item-references.js"
import { InputReader } from "./parse-input.js"

const PATH = "/v1/conversations"

/** OpenAI's limits. */
const metadataSchema = z
  .record(z.string().max(64), z.string().max(512))
  .refine((pairs) => Object.keys(pairs).length <= 16, "may hold at most 16 pairs")
const schemas = {
  create: z.object({ items: opt(z.array(anyObject)), metadata: opt(metadataSchema) }),
  update: z.object({ metadata: metadataSchema.nullable() }),
  add: z.object({ items: z.array(anyObject) }),
}

function writeConversation(conversation: Conversation): JsonObject {
  return {
    id: conversationId(conversation),
    object: "conversation",
    created_at: unixTime(conversation.createdMs),
    metadata: conversation.fields.metadata,
  } satisfies ConversationBody
}

function named(archive: Archive, name: string): Promise<Conversation> {
  return requireConversation(archive, name, "conversation_id")
}

async function entriesIn(archive: Archive, name: string): Promise<Entry[]> {
  const { entries } = await readEntries(archive.resources, await named(archive, name))
  return entries
}

/** Refuses items that would make every later turn fail: malformed ones, and those past the limit of a history. */
async function checkedItems(
  archive: Archive,
  conversation: Pick<Conversation, "id" | "bytes">,
  given: JsonObject[],
): Promise<JsonObject[]> {
  const recall = new Recall(archive, conversation.bytes, () => false)
  recall.count(encodeItems(given).length)
  const items = await resolveReferences(recall, given, "items")
  const unresolved = items.findIndex(isReference)
  if (unresolved >= 0)
    throw invalid(`items[${unresolved}]`, "is neither an item nor a reference to a stored one")
  new InputReader().read(items)
  return newItems(conversation, items)
}

async function create(archive: Archive, { body }: StoredRequest): Promise<JsonObject> {
  const { items = [], metadata = {} } = check(schemas.create, body)
  const id = newResourceId()
  const content = encodeItems(await checkedItems(archive, { id, bytes: 0 }, items))
  return writeConversation(
    await archive.resources.create({ kind: CONVERSATION, id, fields: { metadata } }, content),
  )
}

async function update(archive: Archive, { body }: StoredRequest, name: string): Promise<JsonObject> {
  const fields = { metadata: check(schemas.update, body).metadata ?? {} }
  const conversation = await named(archive, name)
  await archive.resources.update(conversation.id, { fields })
  return writeConversation({ ...conversation, fields })
}

async function remove(archive: Archive, _: StoredRequest, name: string): Promise<JsonObject> {
  await archive.resources.delete((await named(archive, name)).id)
  return { id: name, object: "conversation.deleted", deleted: true } satisfies ConversationDeletedResource
}

async function addItems(archive: Archive, { body }: StoredRequest, name: string): Promise<JsonObject> {
  const conversation = await named(archive, name)
  const items = await checkedItems(archive, conversation, check(schemas.add, body).items)
  await appendItems(archive.resources, conversation.id, items)
  return writeItemList(items)
}

async function removeItem(archive: Archive, wire: StoredRequest, name: string): Promise<JsonObject> {
  const conversation = await named(archive, name)
  const isDeleted = await deleteItem(archive.resources, conversation, wire.params.item)
  return isDeleted ? writeConversation(conversation) : removeItem(archive, wire, name)
}

const action = "stored"

export const conversationRoutes: Route[] = [
  { method: "POST", path: PATH, action, reply: create },
  {
    method: "GET",
    path: `${PATH}/:name`,
    action,
    reply: async (archive, _, name) => writeConversation(await named(archive, name)),
  },
  { method: "POST", path: `${PATH}/:name`, action, reply: update },
  { method: "DELETE", path: `${PATH}/:name`, action, reply: remove },
  { method: "POST", path: `${PATH}/:name/items`, action, reply: addItems },
  {
    method: "GET",
    path: `${PATH}/:name/items`,
    action,
    reply: async (archive, wire, name) => writeItemPage(await entriesIn(archive, name), wire, CONVERSATION),
  },
  {
    method: "GET",
    path: `${PATH}/:name/items/:item`,
    action,
    reply: async (archive, wire, name) =>
      expandItem(requireItem(await entriesIn(archive, name), wire.params.item)),
  },
  { method: "DELETE", path: `${PATH}/:name/items/:item`, action, reply: removeItem },
]
