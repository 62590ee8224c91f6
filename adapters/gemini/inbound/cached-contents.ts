import { readItems } from "../../histories/item-log.js"
import { type Recall, type Recalled, withFields } from "../../histories/recall.js"
import { invalid, ProxyError } from "../../internal/errors.js"
import type { InternalRequest } from "../../internal/request.js"
import { type Resource, resourceIdIn } from "../../resources.js"
import type { Archive } from "../../routes.js"
import { asList, isBlank, isObject, type JsonObject } from "../../util/json.js"
import type { WireRequest } from "../../wire.js"
import { parseRequest } from "./parse-request.js"
import { camelKeys } from "./schema.js"

// A cached content is a resource whose one item is the start of a request.

export const CACHED_CONTENT = "cached_content"

export type CachedContent = Resource<{
  model: string
  displayName?: string
  updatedMs?: number
  tokens: number
}>

export type CachedPrefix = {
  contents: unknown[]
  systemInstruction?: unknown
  tools?: unknown
  toolConfig?: unknown
}

export function cacheNotFound(name: string): ProxyError {
  return new ProxyError("not-found", `The cached content '${name}' was not found.`, {
    param: "cachedContent",
  })
}

export async function requireCache({ resources }: Archive, name: string): Promise<CachedContent> {
  const id = resourceIdIn(name)
  const cache = id && (await resources.get<CachedContent["fields"]>(CACHED_CONTENT, id))
  if (!cache) throw cacheNotFound(name)
  return cache
}

/** Throws a not-found error unless the caller has a cached content of this name. */
export async function recallCache(recall: Recall, name: string): Promise<CachedPrefix> {
  const cache = await requireCache(recall.archive, name)
  recall.count(cache.bytes)
  const [prefix] = await readItems(recall.archive.resources, cache)
  return prefix as CachedPrefix
}

export function parsePrefix(prefix: JsonObject): InternalRequest {
  if (!isBlank(prefix.contents)) return parseRequest({ body: prefix })
  // A request must have a message, and a prefix need not.
  const request = parseRequest({ body: { ...prefix, contents: [""] } })
  return { ...request, messages: request.messages.filter(({ role }) => role === "system") }
}

export function setByCache(field: string): ProxyError {
  return invalid(field, "is set by the cached content, and must be left out")
}

async function withPrefix(request: JsonObject, recall: Recall, name: string): Promise<JsonObject> {
  const { contents, ...settings } = await recallCache(recall, name)
  for (const field of Object.keys(settings)) if (!isBlank(request[field])) throw setByCache(field)
  const { cachedContent: _, ...own } = request
  return { ...own, ...settings, contents: contents.concat(asList(request.contents)) }
}

/** Puts a cached content in front of the request that names it. */
export function recall(wire: WireRequest, recall: Recall): Promise<Recalled> | undefined {
  const { body } = wire
  if (!isObject(body)) return undefined
  // `countTokens` may wrap a whole request.
  const wrapper = body.generate_content_request ? "generate_content_request" : "generateContentRequest"
  const request = isObject(body[wrapper]) ? body[wrapper] : body
  const name = request.cachedContent ?? request.cached_content
  if (isBlank(name)) return undefined
  if (typeof name !== "string") throw invalid("cachedContent", "expected the name of a cached content")
  if (!resourceIdIn(name)) {
    recall.leaveToProvider(
      invalid("cachedContent", `'${name}' is not held here, or by this model's provider`),
    )
    return undefined
  }
  return withPrefix(camelKeys(request) as JsonObject, recall, name).then((filled) => ({
    wire: request === body ? { ...wire, body: filled } : withFields(wire, { [wrapper]: filled }),
  }))
}
