import type { ResponseInputContent } from "openai/resources/responses/responses"
import { withExtra } from "../../../internal/extra.js"
import type { MediaPart, Part } from "../../../internal/parts.js"
import { addCacheMark } from "../../../shared/cache-hint.js"
import { filenameOf, mediaKind, mediaTypeOf, toUrl } from "../../../shared/media.js"
import type { Quirks } from "../../../transform/quirks.js"
import { verbatim } from "../../../util/vendor-types.js"
import { RESPONSES } from "../protocol.js"

export function hasFormatFor({ kind, source }: MediaPart, sameProtocol: boolean): boolean {
  // A file's URL may name anything, and the protocol has no place for sound or film.
  if (["audio", "video"].includes(mediaKind(mediaTypeOf(source)))) return false
  return (
    sameProtocol ||
    kind === "image" ||
    (kind === "document" && (source.type === "url" || source.mediaType === "application/pdf"))
  )
}

function writeMedia(part: MediaPart): ResponseInputContent {
  const { kind, source, detail = "auto", filename } = part
  if (kind === "image") return { type: "input_image", image_url: toUrl(source), detail: verbatim(detail) }
  if (source.type === "url") return { type: "input_file", file_url: source.url, filename }
  return { type: "input_file", file_data: toUrl(source), filename: filenameOf(part) }
}

function writeBlock(part: Part): ResponseInputContent | undefined {
  if (part.type === "media") return writeMedia(part)
  return part.type === "text" ? { type: "input_text", text: part.text } : undefined
}

/** The content of a user's message or of a tool's output. */
export function writeContent(parts: readonly Part[], quirks: Quirks): ResponseInputContent[] {
  return parts.flatMap((part): ResponseInputContent[] => {
    if (part.type === "native") return [verbatim(part.value)]
    const block = writeBlock(part)
    if (!block) return []
    return [withExtra(RESPONSES, addCacheMark(RESPONSES, block, part, quirks), part.extra)]
  })
}
