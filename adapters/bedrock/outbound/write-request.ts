import { withExtra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { CacheHint } from "../../internal/parts.js"
import type { InternalRequest, Message as Turn } from "../../internal/request.js"
import { settingsIn, withoutRejected, writeSettings } from "../../internal/settings.js"
import type { ResolvedTarget } from "../../provider.js"
import { mergeTurns, splitSystem } from "../../shared/history.js"
import type { Capabilities } from "../../transform/capabilities.js"
import type { Unchanged } from "../../transform/fit/index.js"
import { unsaid } from "../../transform/fit/unsaid.js"
import type { Quirks } from "../../transform/quirks.js"
import { isObject, unlessBlank } from "../../util/json.js"
import type { WireCall } from "../../wire.js"
import { formatOf } from "../media.js"
import { BEDROCK, MODEL_FIELDS, SETTING_NAMES } from "../protocol.js"
import type { CachePoint, Message, RequestBody } from "../types.js"
import { type Family, familyOf, type ModelFields, withIssuer } from "./families.js"
import { BlockWriter } from "./write-blocks.js"
import { writeToolConfig } from "./write-tools.js"

const MOST_CACHE_POINTS = 4

export function quirks(target: ResolvedTarget, request: InternalRequest): Quirks {
  const own = familyOf(target).quirks(withIssuer(target), request)
  return { json_mode: false, blank_text: false, max_temperature: 1, ...own }
}

/** A client of this protocol knows its model, so it gets cache points that our table would not give. */
function takesCachePoints({ quirks }: ResolvedTarget, { protocol }: InternalRequest): boolean {
  return quirks.cache_hints ? quirks.cache_hints !== "none" : protocol === BEDROCK
}

function takesStrictTools(family: Family, { protocol }: InternalRequest): boolean {
  return family.issuer !== undefined || protocol === BEDROCK
}

export function capabilities(target: ResolvedTarget, request: InternalRequest): Capabilities {
  const family = familyOf(target)
  const sameProtocol = request.protocol === BEDROCK
  const topK = family.fields?.includes("top_k") ?? sameProtocol
  return {
    protocol: BEDROCK,
    issuer: family.issuer ?? target.issuer,
    settings: settingsIn(
      withoutRejected({ ...SETTING_NAMES, ...(topK && { topK: "top_k" }) }, target.quirks),
    ),
    toolName: /^[\w-]{1,64}$/,
    toolIds: target.quirks.tool_ids ?? "plain",
    seals: ["signature", "redacted"],
    reasoning: sameProtocol && !family.issuer ? "any" : "sealed",
    media: (part) => formatOf(part) !== undefined,
    pairedCalls: "adjacent",
    userFirst: true,
    mediaInResults: family.richResults,
    errorResults: family.richResults,
    strictTools: takesStrictTools(family, request),
    cacheHints: takesCachePoints(target, request),
  }
}

/** Whether a client of this protocol asked for thinking in this family's own words, and nothing had to change. */
function keepsFields({ extra }: InternalRequest, { fields }: Family, unchanged: Unchanged): boolean {
  const said = extra?.said?.additionalModelRequestFields
  const foreign = (name: string): boolean =>
    isObject(said) && said[name] !== undefined && !fields?.includes(name)
  return Boolean(unchanged.reasoning) && !(fields && MODEL_FIELDS.some(foreign))
}

function modelFields(
  request: InternalRequest,
  target: ResolvedTarget,
  kept: boolean,
  losses: Losses,
): ModelFields {
  const { settings, reasoning, extra } = request
  const said = extra?.said?.additionalModelRequestFields
  if (kept) return { settings, fields: { ...(isObject(said) && said), top_k: settings.topK } }
  const written = familyOf(target).writeFields?.(request, withIssuer(target), losses)
  if (!written && reasoning && reasoning.enabled !== false)
    losses.add("reasoning", "dropped", "unsupported-setting")
  return written ?? { settings, fields: { top_k: settings.topK } }
}

function writeMessages(turns: readonly Turn[], blocks: BlockWriter, cache: CacheHint | undefined): Message[] {
  const messages = mergeTurns(turns)
    .map(({ role, parts, path }) => ({ role, content: blocks.write(parts, path) }))
    .filter(({ content }) => content.length > 0)
  const last = messages.at(-1)
  // Claude refuses to continue text that ends in white space.
  const end = last?.role === "assistant" ? last.content.findLast(({ cachePoint }) => !cachePoint) : undefined
  if (end?.text) end.text = end.text.trimEnd()
  if (last && cache) blocks.mark(last.content, cache)
  return messages
}

/** Removes the earliest cache points of a request that has too many. Each later one covers what they did. */
function limitCachePoints({ toolConfig, system, messages = [] }: RequestBody, losses: Losses): void {
  const lists: Partial<CachePoint>[][] = [
    toolConfig?.tools ?? [],
    system ?? [],
    ...messages.map(({ content = [] }) => content),
  ]
  const points = lists.flatMap((list) =>
    list.filter(({ cachePoint }) => cachePoint).map((point) => ({ list, point })),
  )
  for (const { list, point } of points.slice(0, -MOST_CACHE_POINTS)) {
    list.splice(list.indexOf(point), 1)
    losses.add("cache_control", "ignored", "cache-hint")
  }
}

function writeOutputConfig({ format }: InternalRequest): RequestBody["outputConfig"] {
  if (format?.type !== "schema") return undefined
  const { schema, name = "response", description } = format
  const jsonSchema = { schema: JSON.stringify(schema), name, description }
  return { textFormat: { type: "json_schema", structure: { jsonSchema } } }
}

export function writeRequest(
  request: InternalRequest,
  target: ResolvedTarget,
  losses: Losses,
  unchanged: Unchanged,
): WireCall {
  const family = familyOf(target)
  const point = ({ ttl }: CacheHint): CachePoint => ({
    cachePoint: { type: "default", ttl: family.longCache && ttl === "1h" ? ttl : undefined },
  })
  const cachePoint = takesCachePoints(target, request) ? point : undefined
  const blocks = new BlockWriter(cachePoint, family.richResults, losses)
  const [system, turns] = splitSystem(request.messages)
  const kept = keepsFields(request, family, unchanged)
  const { settings, fields } = modelFields(request, target, kept, losses)
  const toolOptions = {
    strictTools: takesStrictTools(family, request),
    cachePoint: family.cachesTools || !family.fields ? cachePoint : undefined,
  }
  const body: RequestBody = {
    system: unlessBlank(
      blocks.write(
        system.flatMap(({ parts }) => parts),
        "system",
      ),
    ),
    messages: writeMessages(turns, blocks, request.cache),
    toolConfig: writeToolConfig(request, toolOptions, losses),
    inferenceConfig: unlessBlank(writeSettings(settings, SETTING_NAMES)),
    additionalModelRequestFields: unlessBlank(fields),
    outputConfig: writeOutputConfig(request),
  }
  limitCachePoints(body, losses)
  const own = unsaid(request.extra, {
    additionalModelRequestFields: true,
    outputConfig: !kept || !unchanged.format,
  })
  const operation = request.delivery.stream ? "converse-stream" : "converse"
  // Neither a slash nor an id of dots alone may send the request to another path.
  const id = encodeURIComponent(target.model.toWellFormed().replace(/^\.+$/, "-"))
  return { path: `/model/${id}/${operation}`, body: withExtra<RequestBody>(BEDROCK, body, own) }
}
