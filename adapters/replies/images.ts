import { BEDROCK } from "../bedrock/protocol.js"
import { GEMINI } from "../gemini/protocol.js"
import type { Protocol } from "../internal/extra.js"
import type { MediaSource, NativePart } from "../internal/parts.js"
import { OLLAMA } from "../ollama/protocol.js"
import { RESPONSES } from "../openai/responses/protocol.js"
import { CHAT } from "../openai/shared/protocol.js"
import { sourceFromData, sourceFromUrl, toUrl } from "../shared/media.js"
import { randomId } from "../util/ids.js"
import { asList, isObject, type JsonObject, valueAt } from "../util/json.js"

// How each protocol spells an image that a model has generated.

export type Image = Extract<MediaSource, { type: "base64" }>

/** A native part as it is streamed: its value at the start, its events, and its final value. */
export interface StreamedNative extends Pick<NativePart, "name" | "value"> {
  start?: JsonObject
  events?: JsonObject[]
}

const RESPONSES_ITEM = "image_generation_call"

/** The name of the native part that may hold images, for each protocol. */
const PART_NAMES: Record<Protocol, string> = {
  [GEMINI]: "inlineData",
  [RESPONSES]: RESPONSES_ITEM,
  [CHAT]: "images",
}

export function mayHoldImages({ protocol, name }: NativePart): boolean {
  return PART_NAMES[protocol] === name
}

function sourcesIn({ inlineData, thought, result, images }: JsonObject): MediaSource[] {
  // Gemini draws drafts while it thinks.
  if (thought) return []
  if (isObject(inlineData))
    return [{ type: "base64", mediaType: String(inlineData.mimeType), data: String(inlineData.data) }]
  if (typeof result === "string" && result) return [sourceFromData(result, "image/png")]
  return asList(images).map((image) => sourceFromUrl(String(valueAt(image, "image_url.url"))))
}

/** The images in a finished native part's value, or among the unmodelled fields of a Chat message. */
export function imagesIn(value: JsonObject): Image[] {
  return sourcesIn(value).filter(
    (source): source is Image => source.type === "base64" && source.mediaType.startsWith("image/"),
  )
}

function formatOf({ mediaType }: Image): string {
  return mediaType.slice("image/".length)
}

/** Chat's field is OpenRouter's, which other gateways have taken up. Anthropic's replies have no place for an image. */
export const IMAGE_WRITERS: Record<Protocol, (image: Image) => StreamedNative> = {
  [GEMINI]: ({ mediaType, data }) => ({
    name: "inlineData",
    value: { inlineData: { mimeType: mediaType, data } },
  }),
  [CHAT]: (image) => ({
    name: "images",
    value: { images: [{ type: "image_url", image_url: { url: toUrl(image) } }] },
  }),
  [RESPONSES]: (image) => {
    const item = { type: RESPONSES_ITEM, id: randomId("ig_"), output_format: formatOf(image) }
    return {
      name: RESPONSES_ITEM,
      start: { ...item, status: "in_progress", result: null },
      events: [{ type: `response.${RESPONSES_ITEM}.completed` }],
      value: { ...item, status: "completed", result: image.data },
    }
  },
  [OLLAMA]: ({ data }) => ({ name: "images", value: { images: [data] } }),
  [BEDROCK]: (image) => ({
    name: "image",
    start: { image: { format: formatOf(image) } },
    events: [{ image: { source: { bytes: image.data } } }],
    value: { image: { format: formatOf(image), source: { bytes: image.data } } },
  }),
}
