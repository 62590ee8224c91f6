import { invalid } from "../internal/errors.js"
import { beginsAsText, decodeText, mediaKind, sniffMediaType } from "../shared/media.js"
import { bytesToBase64 } from "../util/base64.js"

const UNKNOWN = "application/octet-stream"
const PDF = "application/pdf"
const MEDIA_TYPE = /^[\w.+-]{1,100}\/[\w.+-]{1,100}(?=\s*(;|$))/

/** A file as a model gets it. */
export type FileContent = { filename?: string } & ({ text: string } | { mediaType: string; base64: string })

/** What stands for a file that has gone from an old turn. */
export const MISSING: FileContent = { text: "[file omitted: it has expired, or was deleted]" }

/** The media type of a file that starts with these bytes. The client's label counts only where they leave it open. */
export function mediaTypeFor(head: Uint8Array, label: string): string {
  const sniffed = sniffMediaType(head)
  const labelled = MEDIA_TYPE.exec(label.trim().toLowerCase())?.[0] ?? UNKNOWN
  // A PDF can be all ASCII, and a text can begin with another format's letters, such as `GIF89a`.
  if (sniffed !== PDF && beginsAsText(head)) {
    // Google's SDK labels TypeScript as `video/mp2t`.
    const isWrong = labelled === UNKNOWN || labelled === PDF || mediaKind(labelled) !== "document"
    return isWrong ? "text/plain" : labelled
  }
  // MP4 and WebM hold sound or film, and their first bytes do not say which.
  const isSoundOnly = mediaKind(sniffed) === "video" && mediaKind(labelled) === "audio"
  return sniffed && !isSoundOnly ? sniffed : labelled
}

/** Throws a 400 that names the request's field `param` if the bytes are neither text nor of any known type. */
export function readContent(
  bytes: Uint8Array,
  { filename, mediaType }: { filename: string; mediaType: string },
  param: string,
): FileContent {
  const text = sniffMediaType(bytes) === PDF ? undefined : decodeText(bytes)
  if (text !== undefined) return { filename, text }
  if (mediaType !== UNKNOWN && !mediaType.startsWith("text/"))
    return { filename, mediaType, base64: bytesToBase64(bytes) }
  throw invalid(
    param,
    "names a file that is no known media, and no text in UTF-8 or in UTF-16 with a byte-order mark. Save a text as UTF-8",
  )
}
