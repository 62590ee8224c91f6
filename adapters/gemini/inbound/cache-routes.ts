import type { CachedContent as CachedContentBody } from "@google/genai"
import * as z from "zod"
import { fileNotFound } from "../../files/files.js"
import { inlineBody } from "../../files/inline.js"
import { encodeItems } from "../../histories/item-log.js"
import { invalid } from "../../internal/errors.js"
import { Losses } from "../../internal/losses.js"
import { geminiPageQuery } from "../../paging.js"
import type { Resources } from "../../resources.js"
import type { Archive, Route, StoredRequest } from "../../routes.js"
import { estimateTokens } from "../../util/estimate-tokens.js"
import { asList, type JsonObject, unlessBlank } from "../../util/json.js"
import { check, opt } from "../../util/validate.js"
import { GEMINI, resourceName } from "../protocol.js"
import {
  CACHED_CONTENT,
  type CachedContent,
  type CachedPrefix,
  cacheNotFound,
  parsePrefix,
  requireCache,
} from "./cached-contents.js"
import { object } from "./schema.js"

/** Google's default. */
const USUAL_LIFETIME_MS = 3_600_000
const PAGE = { usual: 100, most: 1000 }

const expiryFields = {
  ttl: opt(z.string().regex(/^\d+(\.\d+)?s$/, 'expected seconds, such as "300s"')),
  expireTime: opt(z.string().refine((time) => !Number.isNaN(Date.parse(time)), "expected an RFC 3339 time")),
}
const schemas = {
  create: object({ ...expiryFields, model: z.string().min(1), displayName: opt(z.string().max(128)) }),
  update: object(expiryFields),
}

/** An expiry is cut to `server.response_days` from now. */
function expiryOf({ ttl, expireTime }: z.infer<typeof schemas.update>, { lifetimeMs }: Resources): number {
  if (ttl && expireTime) throw invalid("ttl", "cannot be used together with expireTime")
  const now = Date.now()
  const asked = expireTime
    ? Date.parse(expireTime)
    : now + (ttl ? Number.parseFloat(ttl) * 1000 : USUAL_LIFETIME_MS)
  if (asked <= now) throw invalid(ttl ? "ttl" : "expireTime", "must end in the future")
  return Math.min(Math.ceil(asked), now + lifetimeMs)
}

function writeCache({ id, fields, createdMs, expiresMs }: CachedContent): JsonObject {
  const time = (ms: number): string => new Date(ms).toISOString()
  return {
    name: `cachedContents/${id}`,
    displayName: fields.displayName,
    model: fields.model,
    createTime: time(createdMs),
    updateTime: time(fields.updatedMs ?? createdMs),
    expireTime: time(expiresMs),
    usageMetadata: { totalTokenCount: fields.tokens },
  } satisfies CachedContentBody
}

/** As at Google, a cached content has its own copy of each file, which it may outlive. */
async function prefixOf(body: JsonObject, { resources, historyBytes }: Archive): Promise<CachedPrefix> {
  const prefix = {
    contents: asList(body.contents),
    systemInstruction: unlessBlank(body.systemInstruction),
    tools: unlessBlank(body.tools),
    toolConfig: unlessBlank(body.toolConfig),
  }
  if (prefix.contents.length === 0 && !prefix.systemInstruction && !prefix.tools)
    throw invalid("contents", "is required")
  const losses = new Losses()
  const inlined = await inlineBody(prefix, { protocol: GEMINI, resources, maxBytes: historyBytes, losses })
  // A request would go on without a file of an answered turn. No later request would report that loss.
  const [missing] = losses.list()
  if (missing) throw fileNotFound(missing.path)
  return { ...prefix, ...inlined }
}

async function create(archive: Archive, wire: StoredRequest): Promise<JsonObject> {
  const body = check(schemas.create, wire.body)
  const expiresMs = expiryOf(body, archive.resources)
  const prefix = await prefixOf(body, archive)
  // Parsing refuses now what would fail every later request.
  const request = parsePrefix(prefix)
  const fields = {
    model: resourceName(body.model),
    displayName: body.displayName,
    tokens: estimateTokens(request),
  }
  return writeCache(
    await archive.resources.create({ kind: CACHED_CONTENT, fields, expiresMs }, encodeItems([prefix])),
  )
}

async function get(archive: Archive, _: StoredRequest, name: string): Promise<JsonObject> {
  return writeCache(await requireCache(archive, name))
}

async function update(archive: Archive, wire: StoredRequest, name: string): Promise<JsonObject> {
  const body = check(schemas.update, wire.body)
  if (!body.ttl && !body.expireTime)
    throw invalid("ttl", "or expireTime is required, since nothing else can change")
  const { id, fields } = await requireCache(archive, name)
  const change = {
    fields: { ...fields, updatedMs: Date.now() },
    expiresMs: expiryOf(body, archive.resources),
  }
  const updated = await archive.resources.update(id, change)
  if (!updated) throw cacheNotFound(name)
  return writeCache(updated)
}

async function list({ resources }: Archive, wire: StoredRequest): Promise<JsonObject> {
  const { limit, after } = geminiPageQuery(wire, PAGE)
  const found = await resources.list<CachedContent["fields"]>({
    kind: CACHED_CONTENT,
    after,
    limit: limit + 1,
  })
  const page = found.slice(0, limit)
  return {
    cachedContents: page.map(writeCache),
    nextPageToken: found.length > limit ? page.at(-1)?.id : undefined,
  }
}

async function remove(archive: Archive, _: StoredRequest, name: string): Promise<JsonObject> {
  await archive.resources.delete((await requireCache(archive, name)).id)
  return {}
}

export function cacheRoutes(version: string): Route[] {
  const path = `/${version}/cachedContents`
  const one = { path: `${path}/:name`, action: "stored" } as const
  return [
    { method: "POST", path, action: "stored", reply: create },
    { method: "GET", path, action: "stored", reply: list },
    { ...one, method: "GET", reply: get },
    { ...one, method: "PATCH", reply: update },
    { ...one, method: "DELETE", reply: remove },
  ]
}
