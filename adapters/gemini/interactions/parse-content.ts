import { invalid } from "../../internal/errors.js"
import { extraOf, unmodelled } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { ContentPart, MediaKind, MediaSource } from "../../internal/parts.js"
import { sourceFromData, sourceFromUrl } from "../../shared/media.js"
import { reportUnmodelled } from "../../transform/report-extra.js"
import { isObject } from "../../util/json.js"
import { asJsonText } from "../../util/json-text.js"
import { check } from "../../util/validate.js"
import { GOOGLE_FILE } from "../inbound/parse-contents.js"
import { GEMINI } from "../protocol.js"
import { INTERACTIONS } from "./protocol.js"
import { mediaSchema, textSchema } from "./schema.js"

/** The media type of inline data that names none, and whose first bytes do not tell. */
const USUAL_TYPES: Record<MediaKind, string> = {
  image: "image/jpeg",
  audio: "audio/wav",
  video: "video/mp4",
  document: "application/pdf",
}

export function isContentBlock(value: unknown): boolean {
  return isObject(value) && (value.type === "text" || Object.hasOwn(USUAL_TYPES, asJsonText(value.type)))
}

/** No provider speaks Interactions, so a field that we do not model is lost whichever one is asked. */
export function reportUnknown(wire: unknown, schema: { shape: object }, path: string, losses: Losses): void {
  const fields = unmodelled(wire, schema)
  if (fields) reportUnmodelled({ protocol: INTERACTIONS, fields }, path, losses)
}

function inlineSource(data: string, mediaType: string | undefined, kind: MediaKind): MediaSource {
  const standard = data.replaceAll("-", "+").replaceAll("_", "/")
  return mediaType
    ? { type: "base64", mediaType, data: standard }
    : sourceFromData(standard, USUAL_TYPES[kind])
}

function linkedSource(uri: string, mediaType: string | undefined): MediaSource {
  const source = sourceFromUrl(uri)
  return source.type === "url" ? { ...source, mediaType } : source
}

function parseMedia(value: unknown, path: string, losses: Losses): ContentPart {
  const { type: kind, data, uri, mime_type, resolution, processing } = check(mediaSchema, value, path)
  reportUnknown(value, mediaSchema, path, losses)
  const clip = typeof processing === "object" ? processing : undefined
  const fields = {
    mediaResolution: resolution && { level: `MEDIA_RESOLUTION_${resolution.toUpperCase()}` },
    videoMetadata: clip && { startOffset: clip.start_offset, endOffset: clip.end_offset, fps: clip.fps },
  }
  if (!data && uri && GOOGLE_FILE.test(uri)) {
    const fileData = { fileUri: uri, mimeType: mime_type }
    return { type: "native", protocol: GEMINI, name: "fileData", value: { fileData, ...fields } }
  }
  const source = data ? inlineSource(data, mime_type, kind) : uri && linkedSource(uri, mime_type)
  if (!source) throw invalid(path, "needs data or a uri")
  return { type: "media", kind, source, extra: extraOf(GEMINI, fields) }
}

export function parseContent(value: unknown, path: string, losses: Losses): ContentPart {
  if (!isObject(value) || value.type !== "text") return parseMedia(value, path, losses)
  return { type: "text", text: check(textSchema, value, path).text }
}

/** Reads a text, one content block, or a list of blocks. */
export function parseContents(content: unknown, path: string, losses: Losses): ContentPart[] {
  if (content == null) return []
  if (typeof content === "string") return [{ type: "text", text: content }]
  if (!Array.isArray(content)) return [parseContent(content, path, losses)]
  return content.map((block, at) => parseContent(block, `${path}[${at}]`, losses))
}
