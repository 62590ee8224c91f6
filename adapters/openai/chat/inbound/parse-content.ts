import * as z from "zod"
import { parseBlocks } from "../../../anthropic/inbound/parse-blocks.js"
import { extraOf } from "../../../internal/extra.js"
import { contentOf, type MediaKind, type Part } from "../../../internal/parts.js"
import { spelling } from "../../../internal/spelling.js"
import { readCacheHint } from "../../../shared/cache-hint.js"
import { sourceFromData, sourceFromFile, sourceFromUrl } from "../../../shared/media.js"
import { isObject, lookup, omit } from "../../../util/json.js"
import { check, checkOptional, opt, typedObject } from "../../../util/validate.js"
import { CHAT } from "../../shared/protocol.js"

const text = z.string()
const link = z.union(
  [text.transform((url) => ({ url, detail: undefined })), z.object({ url: text, detail: opt(text) })],
  "expected a URL, or an object with a url",
)
const audio = z.union(
  [text.transform((data) => ({ data, format: "mp3" })), z.object({ data: text, format: text })],
  "expected an object with data and format",
)
const file = z.object({ file_data: opt(text), filename: opt(text) })
const thoughts = z.union([text, z.array(z.object({ text: opt(text) }))], "expected text")

/** Reads the field that a content part's `type` names. Returns `undefined` to keep it as a native part. */
type Reader = (value: unknown, path: string) => Part | undefined

const linked =
  (kind: MediaKind): Reader =>
  (value, path) => {
    const { url, detail } = check(link, value, path)
    return { type: "media", kind, source: sourceFromUrl(url), detail }
  }

const READERS: Record<string, Reader> = {
  text: (value, path) => ({ type: "text", text: checkOptional(text, value, path) ?? "" }),
  refusal: (value, path) => ({ type: "refusal", text: check(text, value, path) }),
  image_url: linked("image"),
  video_url: linked("video"),
  document_url: linked("document"),
  input_audio(value, path) {
    const { data, format } = check(audio, value, path)
    return {
      type: "media",
      kind: "audio",
      source: sourceFromData(data, `audio/${format === "mp3" ? "mpeg" : format}`),
    }
  },
  file(value, path) {
    const { file_data, filename } = check(file, value, path)
    if (!file_data) return undefined
    return { type: "media", kind: "document", source: sourceFromFile(file_data), filename }
  },
  thinking(value, path) {
    const thinking = check(thoughts, value, path)
    return {
      type: "reasoning",
      text: typeof thinking === "string" ? thinking : thinking.map((item) => item.text).join(""),
    }
  },
}

/** Other vendors' part types. A Chat provider gets these exactly as the client wrote them. */
const DIALECT = new Set(["document_url", "input_audio", "thinking"])

function parsePart(value: unknown, path: string): Part {
  if (typeof value === "string") return { type: "text", text: value }
  const block = check(typedObject, value, path)
  const { type, cache_control, prompt_cache_breakpoint } = block
  const part = lookup(READERS, type)?.(block[type], `${path}.${type}`)
  if (!part) return { type: "native", protocol: CHAT, name: type, value: block }
  const fields = omit(block, ["type", type, "cache_control", "prompt_cache_breakpoint"])
  const cache = readCacheHint(cache_control ?? prompt_cache_breakpoint)
  const spellings = {
    content: DIALECT.has(type) ? spelling({ type, [type]: block[type] }, contentOf(part)) : undefined,
    cache: spelling({ cache_control, prompt_cache_breakpoint }, cache),
  }
  part.cache = cache
  part.extra = extraOf(CHAT, fields, { spellings })
  return part
}

const ANTHROPIC_TYPES = new Set<unknown>(["tool_use", "tool_result", "redacted_thinking"])

/** Cursor sends Anthropic's blocks on this route if the model's name looks like Claude's. */
function isAnthropicBlock(block: unknown): boolean {
  if (!isObject(block)) return false
  const isMedia = (block.type === "image" || block.type === "document") && isObject(block.source)
  return isMedia || ANTHROPIC_TYPES.has(block.type)
}

function isChatOnly(block: unknown): boolean {
  if (!isObject(block)) return typeof block === "string"
  return block.type !== "text" && block.type !== "thinking" && Object.hasOwn(READERS, String(block.type))
}

export function parseContent(content: string | unknown[] | undefined, path: string): Part[] {
  if (typeof content === "string") return [{ type: "text", text: content }]
  // Read together, a thinking block's signature and the call that it belongs to stay together.
  if (content?.some(isAnthropicBlock) && !content.some(isChatOnly)) return parseBlocks(content, path)
  return (content ?? []).flatMap((item, index) => {
    if (item == null) return []
    return isAnthropicBlock(item) ? parseBlocks([item], path) : parsePart(item, `${path}[${index}]`)
  })
}
