import { withExtra } from "../../../internal/extra.js"
import type { MediaPart, Part } from "../../../internal/parts.js"
import { addCacheMark } from "../../../shared/cache-hint.js"
import { filenameOf, toUrl } from "../../../shared/media.js"
import type { Quirks } from "../../../transform/quirks.js"
import { verbatim } from "../../../util/vendor-types.js"
import { CHAT } from "../../shared/protocol.js"
import { dialectBlock } from "../assistant-message.js"
import type { ContentBlock } from "../types.js"

export function hasFormatFor(part: MediaPart, sameProtocol: boolean): boolean {
  // A `file` part is for PDFs. OpenAI refuses a text there, and other servers may skip it.
  if (part.source.mediaType?.startsWith("text/") && part.source.type === "base64") return false
  if (sameProtocol || part.kind === "image") return true
  return (
    part.source.type === "base64" && /^(audio\/(mpeg|mp3|wav)|application\/pdf)$/.test(part.source.mediaType)
  )
}

function writeMedia(part: MediaPart): ContentBlock {
  const { kind, source, detail } = part
  if (kind === "image")
    return { type: "image_url", image_url: { url: toUrl(source), detail: verbatim(detail) } }
  if (kind === "video") return { type: "video_url", video_url: { url: toUrl(source) } }
  if (kind === "audio" && source.type === "base64") {
    const format = source.mediaType.replace("audio/", "").replace("mpeg", "mp3")
    return { type: "input_audio", input_audio: { data: source.data, format: verbatim(format) } }
  }
  return { type: "file", file: { file_data: toUrl(source), filename: filenameOf(part) } }
}

function writeBlock(part: Part): ContentBlock | undefined {
  if (part.type === "media") return writeMedia(part)
  return part.type === "text" || part.type === "refusal" ? { type: "text", text: part.text } : undefined
}

function writePart(part: Part, quirks: Quirks): ContentBlock | undefined {
  if (part.type === "native") return verbatim(part.value)
  const own = dialectBlock(part)
  const block = own ? verbatim<ContentBlock>({ ...own }) : writeBlock(part)
  return block && withExtra<ContentBlock>(CHAT, addCacheMark(CHAT, block, part, quirks), part.extra)
}

function isPlainText(block: ContentBlock): block is Extract<ContentBlock, { type: "text" }> {
  return block.type === "text" && Object.keys(block).length === 2
}

/**
 * Writes a string wherever that loses nothing, because every server takes a string. Without a
 * `separator`, several text parts stay a list.
 */
export function writeContent(
  parts: readonly Part[],
  quirks: Quirks,
  separator?: string,
): string | ContentBlock[] {
  const [only] = parts
  if (parts.length === 1 && only?.type === "text" && !only.cache && !only.extra) return only.text
  const blocks = parts.map((part) => writePart(part, quirks)).filter((block) => block !== undefined)
  if ((separator === undefined && blocks.length > 1) || !blocks.every(isPlainText)) return blocks
  return blocks.map((block) => block.text).join(separator)
}
