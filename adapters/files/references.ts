import { resourceIdIn } from "../resources.js"
import { isObject, type JsonObject, valueAt } from "../util/json.js"
import { joinPath } from "../util/validate.js"
import type { FileDialect } from "./dialects.js"

/** A block of a request that names a file of ours. */
export interface FileReference {
  id: string
  block: JsonObject
  /** The keys that lead from the body to the block. */
  path: PropertyKey[]
  /** The field that holds the id, as an error names it. */
  param: string
}

/** This runs for every request, so it allocates nothing until it finds one. Paths are built on the way back. */
function search(value: unknown, keys: readonly string[], dialect: FileDialect): FileReference[] | undefined {
  if (typeof value !== "object" || value === null) return undefined
  let found: FileReference[] | undefined
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length; at++) found = gather(found, at, search(value[at], keys, dialect))
    return found
  }
  const block = value as JsonObject
  const field = dialect.idField(block)
  const id = field && resourceIdIn(valueAt(block, field))
  if (id) return [{ id, block, path: [], param: field }]
  for (const key of keys) found = gather(found, key, search(block[key], dialect.nested, dialect))
  return found
}

function gather(
  found: FileReference[] | undefined,
  key: PropertyKey,
  below: FileReference[] | undefined,
): FileReference[] | undefined {
  if (!below) return found
  for (const reference of below) {
    reference.path.unshift(key)
    found?.push(reference)
  }
  return found ?? below
}

/** In the order in which they stand, or `undefined` if there are none. */
export function findReferences(body: JsonObject, dialect: FileDialect): FileReference[] | undefined {
  return search(body, dialect.roots, dialect)
    ?.filter(({ path }) => path.length > 0)
    .map((reference) => ({ ...reference, param: joinPath("", [...reference.path, reference.param]) }))
}

type Container = Record<PropertyKey, unknown>

/** A copy of the body with these blocks replaced. Only the objects and lists on their paths are copied, each once. */
export function replaceBlocks(body: JsonObject, blocks: ReadonlyMap<FileReference, JsonObject>): JsonObject {
  const root = { ...body }
  const copies = new Set<unknown>()
  for (const [{ path }, block] of blocks) {
    let parent: Container = root
    for (const key of path.slice(0, -1)) {
      const child = parent[key]
      if (!copies.has(child)) parent[key] = Array.isArray(child) ? [...child] : { ...(child as object) }
      parent = parent[key] as Container
      copies.add(parent)
    }
    parent[path.at(-1) as PropertyKey] = block
  }
  return root
}

const MODEL_ITEM = /^(reasoning|thought|model_output|.*_call)$/

function isFromModel(item: unknown): boolean {
  if (!isObject(item)) return false
  return item.role === "assistant" || item.role === "model" || MODEL_ITEM.test(String(item.type))
}

/** Counts the items before the model's last answer. A final item of the model's is no answer, but the start of one. */
function countAnswered(items: readonly unknown[]): number {
  const lastFromClient = items.findLastIndex((item) => !isFromModel(item))
  return items.findLastIndex((item, at) => at < lastFromClient && isFromModel(item))
}

function isInstruction(item: unknown): boolean {
  return isObject(item) && (item.role === "system" || item.role === "developer")
}

/** Returns a test of whether a reference stands in a turn that the model has answered. An instruction is in none. */
export function oldTurnTest(body: JsonObject): (reference: FileReference) => boolean {
  const answeredByList = new Map<string, number>()
  return ({ path }) => {
    const depth = path.findIndex((key) => typeof key === "number")
    if (depth < 0) return false
    const list = path.slice(0, depth).join(".")
    const items = valueAt(body, list) as unknown[]
    const answered = answeredByList.get(list) ?? countAnswered(items)
    answeredByList.set(list, answered)
    const at = Number(path[depth])
    return at < answered && !isInstruction(items[at])
  }
}
