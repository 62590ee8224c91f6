import type { Recall } from "../../../histories/recall.js"
import { invalid } from "../../../internal/errors.js"
import { isObject, type JsonObject } from "../../../util/json.js"
import { stringifyJson } from "../../../util/json-numbers.js"
import { findConversation, liveItems, readEntries } from "./conversations.js"
import { expandItems } from "./expand-items.js"
import { owningResponse } from "./ids.js"

export function isReference(item: unknown): item is JsonObject & { type?: "item_reference" } {
  return isObject(item) && (item.type ?? (item.role ? "" : "item_reference")) === "item_reference"
}

/** How many responses are in memory at a time. A whole one can be as large as a body. */
const OWNERS_PER_READ = { outputs: 90, whole: 4 }

function inGroups(ids: string[], size: number): string[][] {
  return Array.from({ length: Math.ceil(ids.length / size) }, (_, at) =>
    ids.slice(at * size, (at + 1) * size),
  )
}

/**
 * Lists of items that may have the ids in `wanted`, which shrinks as they are found. The cheapest come first: responses'
 * outputs, then their inputs, and then conversations.
 */
async function* candidatesFor({ archive }: Recall, wanted: ReadonlySet<unknown>): AsyncGenerator<unknown[]> {
  const owners = (): string[] => [...new Set([...wanted].flatMap((id) => owningResponse(id) ?? []))]
  for (const ids of inGroups(owners(), OWNERS_PER_READ.outputs))
    yield (await archive.turns.outputs(ids)).flatMap(({ output }) => output)
  for (const ids of inGroups(owners(), OWNERS_PER_READ.whole)) {
    const turns = await archive.turns.find(ids)
    yield turns.flatMap(({ id, input, output }) => [...expandItems(id, input), ...output])
    for (const id of ids.filter((id) => !turns.some((turn) => turn.id === id))) {
      const conversation = await findConversation(archive, id)
      // The request is refused for this owner, whatever the others hold.
      if (!conversation) return
      const { entries } = await readEntries(archive.resources, conversation)
      yield liveItems(entries)
    }
  }
}

/**
 * The items, with each reference to an item of ours replaced by that item. Any other reference stays, for the
 * provider. `param` names the list in the request.
 */
export async function resolveReferences(recall: Recall, items: unknown[], param: string): Promise<unknown[]> {
  const ids = items.filter(isReference).map(({ id }) => id)
  if (ids.length === 0) return items
  const wanted = new Set(ids)
  const found = new Map<unknown, { item: JsonObject; bytes: number }>()
  for await (const candidates of candidatesFor(recall, wanted)) {
    for (const item of candidates) {
      if (!isObject(item) || isReference(item) || !wanted.delete(item.id)) continue
      const bytes = stringifyJson(item).length
      recall.count(bytes)
      found.set(item.id, { item, bytes })
    }
  }
  const used = new Set<unknown>()
  return items.map((item, at) => {
    if (!isReference(item)) return item
    const stored = found.get(item.id)
    if (!stored && owningResponse(item.id))
      throw invalid(`${param}[${at}].id`, "refers to an item that is not stored")
    if (stored && used.has(item.id)) recall.count(stored.bytes)
    used.add(item.id)
    return stored?.item ?? item
  })
}
