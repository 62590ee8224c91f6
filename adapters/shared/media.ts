import type { MediaKind, MediaPart, MediaSource } from "../internal/parts.js"
import { base64ToText } from "../util/base64.js"
import { lookup } from "../util/json.js"

const TYPE_BY_EXTENSION: Record<string, string> = {
  png: "image/png",
  jpg: "image/jpeg",
  jpeg: "image/jpeg",
  gif: "image/gif",
  webp: "image/webp",
  pdf: "application/pdf",
  txt: "text/plain",
  mp3: "audio/mpeg",
  wav: "audio/wav",
  mp4: "video/mp4",
}

/** Each format's first bytes in base64, to tell the type in protocols that send none. */
const TYPE_BY_PREFIX = [
  ["iVBOR", "image/png"],
  ["R0lGOD", "image/gif"],
  ["UklGR", "image/webp"],
  ["JVBER", "application/pdf"],
] as const

export function mediaKind(mediaType: string | undefined): MediaKind {
  const family = mediaType?.split("/")[0]
  return family === "image" || family === "audio" || family === "video" ? family : "document"
}

/** Reads a URL, which may be a `data:` one. */
export function sourceFromUrl(url: string): MediaSource {
  const head = /^data:([^,;]*)(?:;[^,;]*)*;base64,/.exec(url.slice(0, 256))
  if (!head) return { type: "url", url }
  return { type: "base64", mediaType: head[1] ?? "", data: url.slice(head[0].length) }
}

/** Reads base64 that may or may not be wrapped as a `data:` URL. */
export function sourceFromData(data: string, usualType: string): MediaSource {
  if (data.startsWith("data:")) return sourceFromUrl(data)
  const mediaType = TYPE_BY_PREFIX.find(([prefix]) => data.startsWith(prefix))?.[1] ?? usualType
  return { type: "base64", mediaType, data }
}

export function toUrl(source: MediaSource): string {
  return source.type === "url" ? source.url : `data:${source.mediaType};base64,${source.data}`
}

export function mediaTypeOf(source: MediaSource): string | undefined {
  if (source.mediaType || source.type === "base64") return source.mediaType
  return lookup(TYPE_BY_EXTENSION, /\.(\w+)(?:[?#]|$)/.exec(source.url)?.[1]?.toLowerCase())
}

/** OpenAI refuses an inline file without a name. */
export function filenameOf({ filename, source }: MediaPart): string {
  const extension = Object.keys(TYPE_BY_EXTENSION).find((key) => TYPE_BY_EXTENSION[key] === source.mediaType)
  return filename ?? `document.${extension ?? "bin"}`
}

/** The content of a plain-text document, which every target can take as text. */
export function plainTextOf({ source }: MediaPart): string | undefined {
  if (source.type !== "base64" || !source.mediaType.startsWith("text/")) return undefined
  return base64ToText(source.data)
}
