import { invalid } from "../../internal/errors.js"
import type { OutputFormat } from "../../internal/request.js"
import { asList, type JsonObject, unlessBlank } from "../../util/json.js"
import { check } from "../../util/validate.js"
import { toJsonSchema } from "../inbound/convert-schema.js"
import { type InteractionRequest, textFormatSchema } from "./schema.js"

// What the answer is to be made of: text, perhaps as JSON, and images.

const MODALITIES: unknown[] = ["text", "image", "audio", "video"]

export function parseFormat({
  response_format,
  response_mime_type,
}: InteractionRequest): OutputFormat | undefined {
  const formats = asList(response_format)
  const text = check(textFormatSchema, formats.find(({ type }) => type === "text") ?? {}, "response_format")
  const mediaType = text.mime_type ?? response_mime_type
  if (mediaType !== undefined && mediaType !== "text/plain" && mediaType !== "application/json") {
    const field = text.mime_type ? "response_format.mime_type" : "response_mime_type"
    throw invalid(field, "expected text/plain or application/json")
  }
  if (mediaType === "text/plain") return undefined
  // A format that names no modality is itself a JSON Schema.
  const schema = unlessBlank(text.schema ?? formats.find(({ type }) => !MODALITIES.includes(type)))
  if (schema) return { type: "schema", schema: toJsonSchema(schema) }
  return mediaType && { type: "json" }
}

function checkModalities(modalities: string[], field: string): string[] {
  const refused = modalities.find((modality) => !/^(text|image)$/i.test(modality))
  if (refused) throw invalid(field, `${refused} output is not supported`)
  return modalities.map((modality) => modality.toUpperCase())
}

/** The fields of `generateContent`'s `generationConfig` that ask for images, if the request does. */
export function parseImageOutput(wire: InteractionRequest): JsonObject | undefined {
  const formats = asList(wire.response_format).filter(({ type }) => MODALITIES.includes(type))
  const modalities = new Set([
    ...checkModalities(wire.response_modalities ?? [], "response_modalities"),
    ...checkModalities(
      formats.map(({ type }) => String(type)),
      "response_format",
    ),
  ])
  const image = formats.find(({ type }) => type === "image") ?? wire.generation_config?.image_config
  if (image?.delivery === "uri") throw invalid("response_format.delivery", "images are delivered only inline")
  return {
    responseModalities: modalities.has("IMAGE") ? [...modalities] : undefined,
    imageConfig: unlessBlank({ aspectRatio: image?.aspect_ratio, imageSize: image?.image_size }),
  }
}
