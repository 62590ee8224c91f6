import type { MediaPart, Part } from "../internal/parts.js"
import type { Message } from "../internal/request.js"
import { imagesIn, mayHoldImages } from "../replies/images.js"
import { type JsonObject, omit } from "../util/json.js"

function mediaIn(value: JsonObject): MediaPart[] {
  return imagesIn(value).map((source) => ({ type: "media", kind: "image", source }))
}

function generatedBy(part: Part): MediaPart[] {
  if (part.type === "media") return [part]
  return part.type === "native" && mayHoldImages(part) ? mediaIn(part.value) : []
}

const mayBeGenerated = ({ type }: Part): boolean => type === "media" || type === "native"

/**
 * Takes the media out of an assistant's message, or returns `undefined` if it has none. A provider takes media there
 * only in its own protocol's form, so for another it has to follow as the user's.
 */
export function splitGenerated(message: Message): { message: Message; media: MediaPart[] } | undefined {
  const { role, parts, extra } = message
  if (role !== "assistant" || !(extra?.fields.images || parts.some(mayBeGenerated))) return undefined
  const inField = extra ? mediaIn(extra.fields) : []
  const media = [...parts.flatMap(generatedBy), ...inField]
  if (media.length === 0) return undefined
  const rest = parts.filter((part) => generatedBy(part).length === 0)
  const speaks = rest.some((part) => part.type === "tool-call" || (part.type === "text" && part.text))
  return {
    media,
    message: {
      ...message,
      parts: speaks ? rest : [...rest, { type: "text", text: "See the attachment below." }],
      extra: extra && inField.length > 0 ? { ...extra, fields: omit(extra.fields, ["images"]) } : extra,
    },
  }
}
