import * as z from "zod"
import { extraOf, withExtra } from "../../internal/extra.js"
import type { MediaKind, MediaPart, Part } from "../../internal/parts.js"
import { readCacheHint, writeCacheHint } from "../../shared/cache-hint.js"
import { filenameOf, sourceFromData, sourceFromUrl, toUrl } from "../../shared/media.js"
import type { Quirks } from "../../transform/quirks.js"
import { type JsonObject, lookup, omit } from "../../util/json.js"
import { check, checkIfSaid, opt, typed } from "../../util/validate.js"
import { CHAT } from "./protocol.js"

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

/** Reads the member that a content part's `type` names. `undefined` leaves the part native. */
type Reader = (value: unknown, path: string) => Part | undefined

const linked =
  (kind: MediaKind): Reader =>
  (value, path) => {
    const { url, detail } = check(link, value, path)
    return { type: "media", kind, source: sourceFromUrl(url), detail }
  }

const READERS: Record<string, Reader> = {
  text: (value, path) => ({ type: "text", text: checkIfSaid(text, value, path) ?? "" }),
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
    return { type: "media", kind: "document", source: sourceFromData(file_data, "application/pdf"), filename }
  },
  thinking(value, path) {
    const said = check(thoughts, value, path)
    return {
      type: "reasoning",
      text: typeof said === "string" ? said : said.map((item) => item.text).join(""),
    }
  },
}

/** Other vendors' part types, whose spelling a same-protocol route must keep. */
const DIALECT = new Set(["document_url", "input_audio", "thinking"])

function parsePart(value: unknown, path: string): Part {
  if (typeof value === "string") return { type: "text", text: value }
  const block = check(typed, value, path)
  const { type, cache_control, prompt_cache_breakpoint } = block
  const part = lookup(READERS, type)?.(block[type], `${path}.${type}`)
  if (!part) return { type: "native", protocol: CHAT, name: type, value: block }
  const fields = omit(block, ["type", type, "cache_control", "prompt_cache_breakpoint"])
  const said = DIALECT.has(type) ? block : { cache_control, prompt_cache_breakpoint }
  part.cache = readCacheHint(cache_control ?? prompt_cache_breakpoint)
  part.extra = extraOf(CHAT, fields, { said })
  return part
}

export function parseContent(content: string | unknown[] | undefined, path: string): Part[] {
  if (typeof content === "string") return [{ type: "text", text: content }]
  return (content ?? []).flatMap((item, index) => (item == null ? [] : parsePart(item, `${path}[${index}]`)))
}

/** Whether the caller gave this part in a dialect that we write back as it came. */
export function isDialect({ extra }: Part): boolean {
  return extra?.protocol === CHAT && extra.said?.type !== undefined
}

export function takesMedia(part: MediaPart, sameProtocol: boolean): boolean {
  if (sameProtocol || part.kind === "image") return true
  return (
    part.source.type === "base64" && /^(audio\/(mpeg|mp3|wav)|application\/pdf)$/.test(part.source.mediaType)
  )
}

function writeMedia(part: MediaPart): JsonObject {
  const { kind, source, detail } = part
  if (kind === "image") return { type: "image_url", image_url: { url: toUrl(source), detail } }
  if (kind === "video") return { type: "video_url", video_url: { url: toUrl(source) } }
  if (kind === "audio" && source.type === "base64") {
    const format = source.mediaType.replace("audio/", "").replace("mpeg", "mp3")
    return { type: "input_audio", input_audio: { data: source.data, format } }
  }
  return { type: "file", file: { file_data: toUrl(source), filename: filenameOf(part) } }
}

function writePart(part: Part, quirks: Quirks): JsonObject[] {
  if (part.type === "native") return [part.value]
  if (isDialect(part)) return [withExtra(CHAT, {}, part.extra)]
  const wire =
    part.type === "media"
      ? writeMedia(part)
      : part.type === "text" || part.type === "refusal"
        ? { type: "text", text: part.text }
        : undefined
  return wire
    ? [withExtra(CHAT, { ...wire, ...writeCacheHint(part.cache, quirks.cache_hints) }, part.extra)]
    : []
}

/** A string wherever that says the same, since that is the form every server takes. */
export function writeContent(
  parts: readonly Part[],
  quirks: Quirks,
  separator?: string,
): string | JsonObject[] {
  const [only] = parts
  if (parts.length === 1 && only?.type === "text" && !only.cache && !only.extra) return only.text
  const blocks = parts.flatMap((part) => writePart(part, quirks))
  const plain = blocks.every((block) => block.type === "text" && Object.keys(block).length === 2)
  if (!plain || (separator === undefined && blocks.length > 1)) return blocks
  return blocks.map((block) => block.text).join(separator)
}
