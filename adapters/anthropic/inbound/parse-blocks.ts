import { extraOf } from "../../internal/extra.js"
import { type ContentPart, isContent, type MediaSource, type Part } from "../../internal/parts.js"
import { bareCallId, openCall } from "../../seals/call-capsule.js"
import { type PartWithCapsule, readSeal, restoreChatSeals, restoreSeals } from "../../seals/seals.js"
import { readCacheHint } from "../../shared/cache-hint.js"
import { textToBase64 } from "../../util/base64.js"
import { asList, isObject, type JsonObject, lookup } from "../../util/json.js"
import { check, typedObject } from "../../util/validate.js"
import { ANTHROPIC, REDACTED, SIGNATURE, VENDOR } from "../protocol.js"
import { readSummary } from "./compaction.js"
import { blockSchemas, sourceSchemas } from "./schema.js"

/** Returns a block's part and its unmodelled fields, or `undefined` to keep the block as a native part. */
type Reader = (block: JsonObject, path: string) => (PartWithCapsule & { fields: JsonObject }) | undefined

function readSource(source: { type: string }, path: string): MediaSource | undefined {
  if (source.type === "url") return { type: "url", url: check(sourceSchemas.url, source, path).url }
  if (source.type !== "base64" && source.type !== "text") return undefined
  const { media_type, data } = check(sourceSchemas.inline, source, path)
  return { type: "base64", mediaType: media_type, data: source.type === "text" ? textToBase64(data) : data }
}

const media =
  (kind: "image" | "document"): Reader =>
  (block, path) => {
    const { source: wire, title, ...fields } = check(blockSchemas.media, block, path)
    const source = readSource(wire, `${path}.source`)
    return source && { part: { type: "media", kind, source, filename: title }, fields }
  }

const READERS: Record<string, Reader> = {
  text(block, path) {
    const { text = "", ...fields } = check(blockSchemas.text, block, path)
    return { part: { type: "text", text }, fields }
  },
  image: media("image"),
  document: media("document"),
  thinking(block, path) {
    const { thinking = "", signature, ...fields } = check(blockSchemas.thinking, block, path)
    return { part: { type: "reasoning", text: thinking }, capsule: readSeal(signature, SIGNATURE), fields }
  },
  redacted_thinking(block, path) {
    const { data, ...fields } = check(blockSchemas.redacted, block, path)
    return { part: { type: "reasoning", text: "" }, capsule: readSeal(data, REDACTED), fields }
  },
  tool_use(block, path) {
    const { id, name, input, ...fields } = check(blockSchemas.toolUse, block, path)
    const text = typeof input === "string" ? input : JSON.stringify(input ?? {})
    const part: Part = { type: "tool-call", id: bareCallId(id), name, arguments: text }
    return { part, capsule: openCall(id, undefined), fields }
  },
  tool_result(block, path) {
    const { tool_use_id, content, is_error, ...fields } = check(blockSchemas.toolResult, block, path)
    const parts = parseBlocks(content, `${path}.content`).filter(isContent)
    const callId = bareCallId(tool_use_id)
    return { part: { type: "tool-result", callId, content: parts, isError: is_error }, fields }
  },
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
  document: ({ source }) => textsIn(isObject(source) ? source.content : undefined).join("\n"),
  tool_removal(block) {
    const name = changedToolName(block)
    return name ? `The tool ${name} is no longer available.` : ""
  },
}

function parseBlock(value: unknown, path: string): PartWithCapsule {
  const block = check(typedObject, value, path)
  const { type, cache_control, ...rest } = block
  const read = lookup(READERS, type)?.(rest, path)
  if (!read) {
    const reveals = revealedBy(block)
    const text = reveals ? `The tool ${reveals} is now available.` : lookup(AS_TEXT, type)?.(block)
    const summary = readSummary(block)
    return { part: { type: "native", protocol: ANTHROPIC, name: type, value: block, text, reveals, summary } }
  }
  read.part.cache = readCacheHint(cache_control)
  read.part.extra = extraOf(ANTHROPIC, read.fields, { said: { cache_control: cache_control ?? undefined } })
  return read
}

export function parseBlocks(content: string | unknown[] | undefined, path: string): Part[] {
  if (typeof content === "string") return [{ type: "text", text: content }]
  const blocks = (content ?? []).flatMap((item, at) =>
    item == null ? [] : parseBlock(item, `${path}[${at}]`),
  )
  const calls = blocks.filter(({ part }) => part.type === "tool-call")
  if (!calls.some(({ capsule }) => capsule)) return restoreSeals(blocks)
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
