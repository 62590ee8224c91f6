import type { MediaKind, MediaPart, MediaSource } from "../internal/parts.js"
import { base64ToBytes, base64ToText } from "../util/base64.js"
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

/** Each format's first bytes, read as Latin-1. The first match wins. */
const SIGNATURES: [RegExp, string][] = [
  [/^\x89PNG\r\n/, "image/png"],
  [/^\xff\xd8\xff/, "image/jpeg"],
  [/^GIF8[79]a/, "image/gif"],
  [/^RIFF.{4}WEBP/s, "image/webp"],
  [/^BM.{4}\0{4}/s, "image/bmp"],
  [/^(?:II\*\0|MM\0\*)/, "image/tiff"],
  [/^.{4}ftyp(?:avi[fs]|mif1.*avif)/s, "image/avif"],
  [/^.{4}ftyphei[cx]/s, "image/heic"],
  [/^.{4}ftyp(?:mif1|msf1)/s, "image/heif"],
  [/^%PDF-/, "application/pdf"],
  [/^RIFF.{4}WAVE/s, "audio/wav"],
  [/^(?:ID3.\0|\xff[\xe3\xf2\xf3\xfa\xfb])/s, "audio/mpeg"],
  [/^OggS\0/, "audio/ogg"],
  [/^fLaC.\0/s, "audio/flac"],
  [/^\0.{3}ftypM4A /s, "audio/mp4"],
  [/^\0.{3}ftypqt/s, "video/quicktime"],
  [/^\0.{3}ftyp/s, "video/mp4"],
  [/^.E\xdf\xa3.*webm/s, "video/webm"],
]
const SIGNATURE_BYTES = 48

/** A file's media type, by its first bytes. It is `undefined` for text, and for any format not listed above. */
export function sniffMediaType(bytes: Uint8Array): string | undefined {
  const head = String.fromCharCode(...bytes.subarray(0, SIGNATURE_BYTES))
  return SIGNATURES.find(([signature]) => signature.test(head))?.[1]
}

/** About the first `count` bytes of base64, which may have line breaks. There are none if it is not base64. */
export function leadingBytes(base64: string, count: number): Uint8Array {
  const head = base64.slice(0, Math.ceil(count / 3) * 4).replace(/[\s=]/g, "")
  try {
    return base64ToBytes(head.length % 4 === 1 ? head.slice(0, -1) : head)
  } catch {
    return new Uint8Array()
  }
}

const sniffBase64 = (data: string): string | undefined => sniffMediaType(leadingBytes(data, SIGNATURE_BYTES))

/** An inline image or PDF, with the type that its bytes have. Clients often declare another, which providers refuse. */
export function withTrueType(part: MediaPart): MediaPart {
  const { source } = part
  if (source.type === "url" || source.mediaType.startsWith("text/")) return part
  const mediaType = sniffBase64(source.data)
  const kind = mediaKind(mediaType)
  // A container does not tell sound from film, so those keep their label.
  if (!mediaType || kind === "audio" || kind === "video") return part
  if (mediaType === source.mediaType && kind === part.kind) return part
  return { ...part, kind, source: { ...source, mediaType } }
}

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
  return { type: "base64", mediaType: sniffBase64(data) ?? usualType, data }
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

function encodingOf([first, second]: Uint8Array): string {
  if (first === 0xff && second === 0xfe) return "utf-16le"
  return first === 0xfe && second === 0xff ? "utf-16be" : "utf-8"
}

/** A file's text: UTF-8, or UTF-16 with a byte order mark. It is `undefined` for anything else. */
export function decodeText(bytes: Uint8Array): string | undefined {
  try {
    const text = new TextDecoder(encodingOf(bytes), { fatal: true, ignoreBOM: false }).decode(bytes)
    return text.includes("\0") ? undefined : text
  } catch {
    return undefined
  }
}

/** A document's text, marked so that a model can tell it from the user's words and from other documents. */
export function documentText(text: string, filename?: string): string {
  const name = filename ? ` name=${JSON.stringify(filename)}` : ""
  return `<document${name}>\n${text}\n</document>`
}
