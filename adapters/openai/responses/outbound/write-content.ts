import { withExtra } from "../../../internal/extra.js"
import type { MediaPart, Part } from "../../../internal/parts.js"
import { writeCacheHint } from "../../../shared/cache-hint.js"
import { filenameOf, toUrl } from "../../../shared/media.js"
import type { Quirks } from "../../../transform/quirks.js"
import type { JsonObject } from "../../../util/json.js"
import { RESPONSES } from "../protocol.js"

export function takesMedia({ kind, source }: MediaPart, sameProtocol: boolean): boolean {
  return (
    sameProtocol ||
    kind === "image" ||
    (kind === "document" && (source.type === "url" || source.mediaType === "application/pdf"))
  )
}

function writeMedia(part: MediaPart): JsonObject {
  const { kind, source, detail = "auto", filename } = part
  if (kind === "image") return { type: "input_image", image_url: toUrl(source), detail }
  if (source.type === "url") return { type: "input_file", file_url: source.url, filename }
  return { type: "input_file", file_data: toUrl(source), filename: filenameOf(part) }
}

/** The content of a user's message or of a tool's output. */
export function writeContent(parts: readonly Part[], quirks: Quirks): JsonObject[] {
  return parts.flatMap((part) => {
    if (part.type === "native") return [part.value]
    const block =
      part.type === "media"
        ? writeMedia(part)
        : part.type === "text"
          ? { type: "input_text", text: part.text }
          : undefined
    return block
      ? [withExtra(RESPONSES, { ...block, ...writeCacheHint(part.cache, quirks.cache_hints) }, part.extra)]
      : []
  })
}
