import type * as z from "zod"
import { extraOf, unmodelled } from "../../internal/extra.js"
import { type ContentPart, isContent, type MediaSource, type Part } from "../../internal/parts.js"
import { spelling } from "../../internal/spelling.js"
import { bareCallId, openCall } from "../../seals/call-capsule.js"
import { type PartWithCapsule, readSeal, restoreChatSeals, restoreSeals } from "../../seals/seals.js"
import { readCacheHint } from "../../shared/cache-hint.js"
import { documentParts } from "../../shared/media.js"
import { textToBase64 } from "../../util/base64.js"
import { asList, isObject, type JsonObject, lookup } from "../../util/json.js"
import { asJsonText } from "../../util/json-text.js"
import { check, typedObject } from "../../util/validate.js"
import { ANTHROPIC, REDACTED, SIGNATURE, VENDOR } from "../protocol.js"
import { readSummary } from "./compaction.js"
import { blockSchemas, sourceSchemas } from "./schema.js"

/** Returns `undefined` to keep the block as a native part. */
type Reader = (block: JsonObject, path: string) => PartWithCapsule | undefined

/** Checks a block, reads it, and gives the part the block's cache mark and unmodelled fields. */
function reader<Wire>(
  schema: z.ZodType<Wire> & { shape: object },
  read: (wire: Wire, path: string) => PartWithCapsule | undefined,
): Reader {
  return (block, path) => {
    const found = read(check(schema, block, path), path)
    const fields = unmodelled(block, schema)
    const { cache_control } = block
    if (!found || !(fields || cache_control)) return found
    const cache = readCacheHint(cache_control)
    found.part.cache = cache
    found.part.extra = extraOf(ANTHROPIC, fields, {
      spellings: { cache: spelling({ cache_control }, cache) },
    })
    return found
  }
}

function readSource(source: { type: string }, path: string): MediaSource | undefined {
  if (source.type === "url") return { type: "url", url: check(sourceSchemas.url, source, path).url }
  if (source.type !== "base64" && source.type !== "text") return undefined
  const { media_type, data } = check(sourceSchemas.inline, source, path)
  return { type: "base64", mediaType: media_type, data: source.type === "text" ? textToBase64(data) : data }
}

const media = (kind: "image" | "document"): Reader =>
  reader(blockSchemas.media, ({ source: wire, title }, path) => {
    const source = readSource(wire, `${path}.source`)
    return source && { part: { type: "media", kind, source, filename: title } }
  })

const READERS: Record<string, Reader> = {
  text: reader(blockSchemas.text, ({ text = "" }) => ({ part: { type: "text", text } })),
  image: media("image"),
  document: media("document"),
  thinking: reader(blockSchemas.thinking, ({ thinking = "", signature }) => ({
    part: { type: "reasoning", text: thinking },
    capsule: readSeal(signature, SIGNATURE),
  })),
  redacted_thinking: reader(blockSchemas.redacted, ({ data }) => ({
    part: { type: "reasoning", text: "" },
    capsule: readSeal(data, REDACTED),
  })),
  tool_use: reader(blockSchemas.toolUse, ({ id, name, input }) => {
    const part: Part = { type: "tool-call", id: bareCallId(id), name, arguments: asJsonText(input ?? {}) }
    return { part, capsule: openCall(id, undefined) }
  }),
  tool_result: reader(blockSchemas.toolResult, ({ tool_use_id, content, is_error }, path) => {
    const parts = parseBlocks(content, `${path}.content`).filter(isContent)
    return {
      part: { type: "tool-result", callId: bareCallId(tool_use_id), content: parts, isError: is_error },
    }
  }),
}

function textsIn(content: unknown): string[] {
  return asList(content)
    .flatMap((item) => (isObject(item) ? item.text : item))
    .filter((text) => typeof text === "string")
}

/** The name of the tool that a `tool_addition` or `tool_removal` block is about, unless it is an MCP server's. */
export function changedToolName({ tool }: JsonObject): string | undefined {
  if (!isObject(tool) || String(tool.type).startsWith("mcp_")) return undefined
  const name = isObject(tool.definition) ? tool.definition.name : (tool.name ?? tool.tool_name)
  return typeof name === "string" ? name : undefined
}

/** The deferred tool that a block makes available. */
function revealedBy(block: JsonObject): string | undefined {
  if (block.type === "tool_addition") return changedToolName(block)
  return block.type === "tool_reference" ? String(block.tool_name ?? block.name) : undefined
}

/** The text that a model of another protocol gets in place of a native block, by the block's type. */
const AS_TEXT: Record<string, (block: JsonObject) => string> = {
  search_result: ({ title, source, content }) =>
    [...textsIn([title, source]), ...textsIn(content)].join("\n"),
  compaction: ({ content }) => textsIn(content).join("\n"),
  browser_state: ({ tabs, state_changes }) => `The browser now: ${asJsonText({ tabs, state_changes })}`,
  tool_removal(block) {
    const name = changedToolName(block)
    return name ? `The tool ${name} is no longer available.` : ""
  },
}

/** The content of a document whose source is a list of blocks. */
function partsIn({ type, source, title, context }: JsonObject, path: string): ContentPart[] | undefined {
  if (type !== "document" || !isObject(source) || !source.content) return undefined
  const content = typeof source.content === "string" ? source.content : asList(source.content)
  return documentParts(parseBlocks(content, `${path}.source.content`), title, context)
}

function parseBlock(value: unknown, path: string): PartWithCapsule {
  const read = isObject(value) && typeof value.type === "string" && lookup(READERS, value.type)?.(value, path)
  if (read) return read
  const block = check(typedObject, value, path)
  const { type } = block
  const reveals = revealedBy(block)
  const text = reveals ? `The tool ${reveals} is now available.` : lookup(AS_TEXT, type)?.(block)
  const summary = readSummary(block)
  const parts = partsIn(block, path)
  return {
    part: { type: "native", protocol: ANTHROPIC, name: type, value: block, text, parts, reveals, summary },
  }
}

export function parseBlocks(content: string | unknown[] | undefined, path: string): Part[] {
  if (typeof content === "string") return [{ type: "text", text: content }]
  const blocks: PartWithCapsule[] = []
  content?.forEach((item, at) => {
    if (item != null) blocks.push(parseBlock(item, `${path}[${at}]`))
  })
  if (!blocks.some(({ part, capsule }) => capsule && part.type === "tool-call")) return restoreSeals(blocks)
  const calls = blocks.filter(({ part }) => part.type === "tool-call")
  // The ids carry every seal of this turn, so any thinking that the client did keep counts as an unsealed copy.
  const others = blocks.map(({ part }) => part).filter(({ type }) => type !== "tool-call")
  return restoreChatSeals(others, calls)
}

const BILLING_LINE = /^x-anthropic-billing-header:.*\n*/

/**
 * Claude Code starts its system prompt with a billing line that differs in each conversation, and so would
 * defeat any prefix cache. This makes the line a part of its own, which only Anthropic gets.
 */
export function isolateBillingLine(part: Part): Part[] {
  const line = part.type === "text" && BILLING_LINE.exec(part.text)?.[0]
  if (!line) return [part]
  if (line === part.text) return [{ ...part, onlyFor: VENDOR }]
  const volatile: ContentPart = { type: "text", text: line, onlyFor: VENDOR }
  return [volatile, { ...part, text: part.text.slice(line.length) }]
}
