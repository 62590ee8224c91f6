import type { ResponseInputText } from "openai/resources/responses/responses"
import * as z from "zod"
import { invalid, ProxyError } from "../../../internal/errors.js"
import type { Archive } from "../../../routes.js"
import { isObject, type JsonObject } from "../../../util/json.js"
import { anyObject } from "../../../util/validate.js"
import { type Extend, verbatim } from "../../../util/vendor-types.js"
import type { WireRequest } from "../../../wire.js"
import type { MessageItem, OutputContent } from "../types.js"
import { itemId, owningResponse } from "./ids.js"
import { inputItems } from "./parse-request.js"

/** Format 1. Each record holds its whole history, so that deleting one response never breaks a later one. */
const recordSchema = z.object({ version: z.literal(1), input: z.array(anyObject), response: anyObject })

export type StoredRecord = z.infer<typeof recordSchema>

function textBlock(role: unknown, text: string): OutputContent | ResponseInputText {
  return role === "assistant"
    ? { type: "output_text", text, annotations: [], logprobs: [] }
    : { type: "input_text", text }
}

/** An input item in the full form that the `input_items` route shows. */
function expandItem(item: JsonObject, id: string): JsonObject {
  const { role, content } = item
  if (!role || (item.type ?? "message") !== "message") return { id, ...item }
  return {
    id,
    status: "completed",
    ...item,
    type: "message",
    content: typeof content === "string" ? [textBlock(role, content)] : verbatim(content),
  } satisfies Extend<Partial<MessageItem>, { content: unknown[] }>
}

export function expandItems(responseId: string, input: readonly unknown[]): JsonObject[] {
  return input.filter(isObject).map((item, at) => expandItem(item, itemId("msg", responseId, `in${at}`)))
}

export function storedRecord(
  responseId: string,
  input: readonly unknown[],
  response: JsonObject,
): StoredRecord {
  return { version: 1, input: expandItems(responseId, input), response }
}

export async function findRecord(
  archive: Archive,
  id: string | undefined,
): Promise<StoredRecord | undefined> {
  return id ? recordSchema.safeParse(await archive.get(id)).data : undefined
}

function itemsOf({ input, response }: StoredRecord): unknown[] {
  return [...input, ...inputItems(response.output)]
}

function itemsById(record: StoredRecord | undefined): Map<unknown, JsonObject> {
  const items = record ? itemsOf(record).filter(isObject) : []
  return new Map(items.toReversed().map((item) => [item.id, item]))
}

/** OpenAI refuses a continuation that answers a call which it never made, and clients then start a new chain. */
function checkOutputs(earlier: readonly unknown[], added: readonly unknown[]): void {
  const isOutput = ({ type }: JsonObject): boolean => String(type).endsWith("_output")
  const calls = new Set(
    [...earlier, ...added].flatMap((item) => (isObject(item) && !isOutput(item) ? [item.call_id] : [])),
  )
  for (const [at, item] of added.entries()) {
    if (isObject(item) && isOutput(item) && item.call_id && !calls.has(item.call_id))
      throw invalid(`input[${at}].call_id`, "names no tool call of this conversation")
  }
}

/**
 * Fills in the stored items that `previous_response_id` and item references point to. `delegated` says
 * whether the provider stores responses too.
 */
export async function recall(
  wire: WireRequest,
  archive: Archive,
  delegated: () => boolean,
): Promise<WireRequest> {
  if (!isObject(wire.body)) return wire
  const { input, previous_response_id: previous } = wire.body
  const isReference = (item: unknown): item is JsonObject =>
    isObject(item) && (item.type ?? (item.role ? "" : "item_reference")) === "item_reference"
  if (!previous && !inputItems(input).some(isReference)) return wire
  const earlier = await findRecord(archive, owningResponse(previous))
  if (previous && !earlier && (owningResponse(previous) || !delegated())) {
    const details = { param: "previous_response_id", code: "previous_response_not_found" }
    throw new ProxyError("invalid-request", `Previous response with id '${previous}' not found.`, details)
  }
  const itemsByOwner = new Map<string, Map<unknown, JsonObject>>()
  const items: unknown[] = []
  for (const [at, item] of inputItems(input).entries()) {
    const id = isReference(item) ? item.id : undefined
    const owner = owningResponse(id)
    if (owner && !itemsByOwner.has(owner))
      itemsByOwner.set(owner, itemsById(await findRecord(archive, owner)))
    const found = owner ? itemsByOwner.get(owner)?.get(id) : undefined
    if (owner && !found) throw invalid(`input[${at}].id`, "refers to an item that is not stored")
    items.push(found ?? item)
  }
  const history = earlier ? itemsOf(earlier) : []
  if (earlier) checkOutputs(history, items)
  return { ...wire, body: { ...wire.body, input: [...history, ...items] } }
}
