import type { AudioFormat, DocumentFormat, ImageFormat, VideoFormat } from "@aws-sdk/client-bedrock-runtime"
import type { MediaKind, MediaPart } from "../internal/parts.js"
import { mediaTypeOf } from "../shared/media.js"

const OFFICE = "application/vnd.openxmlformats-officedocument"

/** Bedrock names a file's format where the other protocols give its media type. */
export const MEDIA_TYPES: Record<MediaKind, Record<string, string>> = {
  image: {
    png: "image/png",
    jpeg: "image/jpeg",
    gif: "image/gif",
    webp: "image/webp",
  } satisfies Record<ImageFormat, string>,
  document: {
    pdf: "application/pdf",
    txt: "text/plain",
    md: "text/markdown",
    csv: "text/csv",
    html: "text/html",
    doc: "application/msword",
    xls: "application/vnd.ms-excel",
    docx: `${OFFICE}.wordprocessingml.document`,
    xlsx: `${OFFICE}.spreadsheetml.sheet`,
  } satisfies Record<DocumentFormat, string>,
  video: {
    mp4: "video/mp4",
    mov: "video/quicktime",
    mkv: "video/x-matroska",
    webm: "video/webm",
    flv: "video/x-flv",
    mpeg: "video/mpeg",
    mpg: "video/mpeg",
    wmv: "video/x-ms-wmv",
    three_gp: "video/3gpp",
  } satisfies Record<VideoFormat, string>,
  audio: {
    mp3: "audio/mpeg",
    wav: "audio/wav",
    flac: "audio/flac",
    aac: "audio/aac",
    ogg: "audio/ogg",
    opus: "audio/opus",
    m4a: "audio/mp4",
    webm: "audio/webm",
  } satisfies Partial<Record<AudioFormat, string>>,
}

/** The part's format, or `undefined` if Bedrock cannot take it. Bedrock fetches no URL. */
export function formatOf({ kind, source }: MediaPart): string | undefined {
  if (source.type === "url") return undefined
  const mediaType = mediaTypeOf(source)?.replace("image/jpg", "image/jpeg")
  return Object.keys(MEDIA_TYPES[kind]).find((format) => MEDIA_TYPES[kind][format] === mediaType)
}
