import {
  type ContentPart,
  joinText,
  type MediaKind,
  type MediaPart,
  type MediaSource,
  type Part,
} from "../internal/parts.js"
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

/** A PDF's signature may stand anywhere in this many bytes. */
const PDF_HEADER_BYTES = 1024

/** Reads OpenAI's `file_data`. Bare base64 has no label, so its bytes say whether it is a text. */
export function sourceFromFile(data: string): MediaSource {
  const head = leadingBytes(data, PDF_HEADER_BYTES)
  const isText = beginsAsText(head) && !String.fromCharCode(...head).includes("%PDF-")
  return sourceFromData(data, isText ? "text/plain" : "application/pdf")
}

export function toUrl(source: MediaSource): string {
  return source.type === "url" ? source.url : `data:${source.mediaType};base64,${source.data}`
}

/** Gemini watches such a page as a video. Any other model would be given its HTML. */
const YOUTUBE = /^https?:\/\/(youtu\.be\/|(www\.|m\.)?youtube\.com\/(watch|shorts|live|embed))/

export function mediaTypeOf(source: MediaSource): string | undefined {
  if (source.mediaType || source.type === "base64") return source.mediaType
  if (YOUTUBE.test(source.url)) return "video/mp4"
  return lookup(TYPE_BY_EXTENSION, /\.(\w+)(?:[?#]|$)/.exec(source.url)?.[1]?.toLowerCase())
}

/** OpenAI refuses an inline file without a name. */
export function filenameOf({ filename, source }: MediaPart): string {
  const extension = Object.keys(TYPE_BY_EXTENSION).find((key) => TYPE_BY_EXTENSION[key] === source.mediaType)
  return filename ?? `document.${extension ?? "bin"}`
}

/** The content of a document that is text, such as CSV, JSON or source code. Every model can take that. */
export function plainTextOf({ kind, source }: MediaPart): string | undefined {
  if (kind !== "document" || source.type !== "base64" || source.mediaType === "application/pdf")
    return undefined
  const text = decodeText(leadingBytes(source.data, source.data.length))
  // A file in a legacy encoding loses only its letters beyond ASCII.
  return text || (source.mediaType.startsWith("text/") ? base64ToText(source.data) : undefined)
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

/** The longest encoding of one character, in UTF-8 and in UTF-16. */
const CHARACTER_BYTES = 4

/** Whether a file's first bytes are text. They may end in the middle of a character. */
export function beginsAsText(head: Uint8Array): boolean {
  for (let cut = 0; cut < CHARACTER_BYTES && cut < head.length; cut++)
    if (decodeText(head.subarray(0, head.length - cut)) !== undefined) return true
  return false
}

/** A document's text, marked so that a model can tell it from the user's words and from other documents. */
export function documentText(text: string, filename?: string): string {
  const name = filename ? ` name=${JSON.stringify(filename)}` : ""
  return `<document${name}>\n${text}\n</document>`
}

/** Anthropic's and Bedrock's document of blocks, as a text that is followed by its images. */
export function documentParts(blocks: readonly Part[], title: unknown, context: unknown): ContentPart[] {
  const text =
    aboutDocument(context) +
    documentText(joinText(blocks, "\n"), typeof title === "string" ? title : undefined)
  const images = blocks.filter((block) => block.type === "media" || block.type === "native")
  return [{ type: "text", text }, ...images]
}

/** The line that goes before a document for its `context`, in which a client tells the model about it. */
export function aboutDocument(context: unknown): string {
  return context && typeof context === "string" ? `About the next document: ${context}\n` : ""
}
