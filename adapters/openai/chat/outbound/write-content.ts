import { withExtra } from "../../../internal/extra.js"
import type { MediaPart, Part } from "../../../internal/parts.js"
import { writeCacheHint } from "../../../shared/cache-hint.js"
import { filenameOf, toUrl } from "../../../shared/media.js"
import type { Quirks } from "../../../transform/quirks.js"
import type { JsonObject } from "../../../util/json.js"
import { CHAT } from "../../shared/protocol.js"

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
