import { withExtra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { CacheHint } from "../../internal/parts.js"
import type { InternalRequest, Message as Turn } from "../../internal/request.js"
import { type SettingNames, writeSettings } from "../../internal/settings.js"
import { replay } from "../../internal/spelling.js"
import type { ResolvedTarget } from "../../provider.js"
import { mergeTurns, splitSystem } from "../../shared/history.js"
import { betasIn, fitBetas } from "../../transform/fit/betas.js"
import { type ModelRules, withQuirks } from "../../transform/quirks.js"
import { type JsonObject, pick, unlessBlank } from "../../util/json.js"
import { stringifyJson } from "../../util/json-numbers.js"
import type { WireCall } from "../../wire.js"
import { formatOf } from "../media.js"
import { BEDROCK, SETTING_NAMES, THINKING_FIELDS } from "../protocol.js"
import type { CachePoint, Message, RequestBody } from "../types.js"
import { type Family, familyOf, type ModelFields, withIssuer } from "./families.js"
import { expectsPages, needsCitations } from "./pdfs.js"
import { BlockWriter } from "./write-blocks.js"
import { writeToolConfig } from "./write-tools.js"

const MOST_CACHE_POINTS = 4

export function rules(target: ResolvedTarget, request: InternalRequest): ModelRules {
  const family = familyOf(target)
  const sameProtocol = request.protocol === BEDROCK
  const takesTopK = family.fields?.includes("top_k") ?? sameProtocol
  const names: SettingNames = takesTopK ? { ...SETTING_NAMES, topK: "top_k" } : SETTING_NAMES
  const own: ModelRules = {
    protocol: BEDROCK,
    issuer: family.issuer ?? target.issuer,
    seals: ["signature", "redacted"],
    settingField: (setting) => names[setting],
    optional_fields: [
      ...(family.richResults ? (["is_error"] as const) : []),
      ...(family.issuer || sameProtocol ? (["strict"] as const) : []),
    ],
    tool_name: /^[\w-]{1,64}$/,
    rich_tools: false,
    reasoning_history: sameProtocol && !family.issuer ? undefined : "none",
    hasFormatFor: (part) => formatOf(part) !== undefined,
    media_in_results: family.richResults,
    paired_calls: true,
    adjacent_results: true,
    user_first: true,
    late_system: false,
  }
  return withQuirks(own, target.quirks, family.quirks(withIssuer(target), request), {
    tool_ids: "plain",
    json_mode: false,
    blank_text: false,
    max_temperature: 1,
    max_image_side: 8000,
    max_image_bytes: 5 * 2 ** 20,
    // A Bedrock client's cache points are kept even for a model whose family we do not know.
    cache_hints: sameProtocol ? "cache_control" : "none",
  })
}

/** A Bedrock client's thinking fields, if its thinking is unchanged and this family of models reads those fields. */
function ownThinking(
  { protocol, reasoning, extra }: InternalRequest,
  { fields }: Family,
): JsonObject | undefined {
  if (protocol !== BEDROCK) return undefined
  const own = replay(BEDROCK, extra, "reasoning", reasoning) ?? (reasoning ? undefined : {})
  const isForeign = (name: string): boolean => own?.[name] !== undefined && !fields?.includes(name)
  return fields && THINKING_FIELDS.some(isForeign) ? undefined : own
}

function modelFields(
  request: InternalRequest,
  target: ResolvedTarget,
  own: JsonObject | undefined,
  losses: Losses,
): ModelFields {
  const { settings, reasoning } = request
  if (own) return { settings, fields: { ...pick(own, THINKING_FIELDS), top_k: settings.topK } }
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

/** An Anthropic client's flags have been fitted with its headers. A Bedrock client's are among its unmodelled fields. */
function writeBetas(
  request: InternalRequest,
  { quirks }: ResolvedTarget,
  losses: Losses,
): string[] | undefined {
  if (request.protocol !== BEDROCK) return unlessBlank(betasIn(request))
  const own = request.extra?.nested?.additionalModelRequestFields?.anthropic_beta
  return Array.isArray(own) ? fitBetas(own.map(String), quirks, losses) : undefined
}

function writeFormat({ format }: InternalRequest): RequestBody["outputConfig"] {
  if (format?.type !== "schema") return undefined
  const { schema, name = "response", description } = format
  const jsonSchema = { schema: stringifyJson(schema), name, description }
  return { textFormat: { type: "json_schema", structure: { jsonSchema } } }
}

export function writeRequest(request: InternalRequest, target: ResolvedTarget, losses: Losses): WireCall {
  const family = familyOf(target)
  const point = ({ ttl }: CacheHint): CachePoint => ({
    cachePoint: { type: "default", ttl: family.longCache && ttl === "1h" ? ttl : undefined },
  })
  const cachePoint = target.quirks.cache_hints === "none" ? undefined : point
  const citesPdfs = Boolean(family.citesPdfs) && needsCitations(request, target)
  if (family.issuer && !citesPdfs && expectsPages(request))
    losses.add("document", "changed", "unsupported-field")
  const blocks = new BlockWriter(cachePoint, family.richResults, citesPdfs, losses)
  const [system, turns] = splitSystem(request.messages)
  const own = ownThinking(request, family)
  const { settings, fields } = modelFields(request, target, own, losses)
  const ownFormat = replay(BEDROCK, request.extra, "format", request.format)
  // Claude also takes the answer's format in its own `output_config`, beside the effort.
  if (ownFormat?.claudeFormat)
    fields.output_config = { ...(fields.output_config as object), format: ownFormat.claudeFormat }
  const toolCachePoint = family.cachesTools || !family.fields ? cachePoint : undefined
  const body: RequestBody = {
    system: unlessBlank(
      blocks.write(
        system.flatMap(({ parts }) => parts),
        "system",
      ),
    ),
    messages: writeMessages(turns, blocks, request.cache),
    toolConfig: writeToolConfig(request, toolCachePoint, losses),
    inferenceConfig: unlessBlank(writeSettings(settings, SETTING_NAMES)),
    additionalModelRequestFields: unlessBlank({
      ...fields,
      anthropic_beta: writeBetas(request, target, losses),
    }),
    outputConfig: unlessBlank({
      ...(ownFormat ? pick(ownFormat, ["textFormat"]) : writeFormat(request)),
      ...pick(own ?? {}, ["effort"]),
    }),
  }
  limitCachePoints(body, losses)
  const operation = request.delivery.stream ? "converse-stream" : "converse"
  // Neither a slash nor an id of dots alone may send the request to another path.
  const id = encodeURIComponent(target.model.toWellFormed().replace(/^\.+$/, "-"))
  return { path: `/model/${id}/${operation}`, body: withExtra<RequestBody>(BEDROCK, body, request.extra) }
}
