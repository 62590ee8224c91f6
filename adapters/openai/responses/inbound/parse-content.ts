import { extraOf } from "../../../internal/extra.js"
import type { Part } from "../../../internal/parts.js"
import { spelling } from "../../../internal/spelling.js"
import { readCacheHint } from "../../../shared/cache-hint.js"
import { sourceFromFile, sourceFromUrl } from "../../../shared/media.js"
import { type JsonObject, lookup } from "../../../util/json.js"
import { check, typedObject } from "../../../util/validate.js"
import { RESPONSES } from "../protocol.js"
import { contentSchemas } from "./schema.js"

/**
 * Returns a content part and its unmodelled fields, or `undefined` to keep it as a native part, as with a
 * file id.
 */
type Reader = (block: JsonObject, path: string) => [part: Part, fields: JsonObject] | undefined

const readText: Reader = (block, path) => {
  const { text = "", ...fields } = check(contentSchemas.text, block, path)
  return [{ type: "text", text }, fields]
}

const READERS: Record<string, Reader> = {
  input_text: readText,
  output_text: readText,
  text: readText,
  refusal(block, path) {
    const { refusal, ...fields } = check(contentSchemas.refusal, block, path)
    return [{ type: "refusal", text: refusal }, fields]
  },
  input_image(block, path) {
    const { image_url, detail, ...fields } = check(contentSchemas.image, block, path)
    return image_url
      ? [{ type: "media", kind: "image", source: sourceFromUrl(image_url), detail }, fields]
      : undefined
  },
  input_file(block, path) {
    const { file_data, file_url, filename, ...fields } = check(contentSchemas.file, block, path)
    const source = file_data ? sourceFromFile(file_data) : file_url && sourceFromUrl(file_url)
    return source ? [{ type: "media", kind: "document", source, filename }, fields] : undefined
  },
}

function parsePart(value: unknown, path: string): Part {
  const block = check(typedObject, value, path)
  const { type, prompt_cache_breakpoint, ...rest } = block
  const [part, fields] = lookup(READERS, type)?.(rest, path) ?? []
  if (!part || !fields) return { type: "native", protocol: RESPONSES, name: type, value: block }
  part.cache = readCacheHint(prompt_cache_breakpoint)
  part.extra = extraOf(RESPONSES, fields, {
    spellings: { cache: spelling({ prompt_cache_breakpoint }, part.cache) },
  })
  return part
}

export function parseContent(content: string | unknown[] | undefined, path: string): Part[] {
  if (typeof content === "string") return [{ type: "text", text: content }]
  return (content ?? []).flatMap((item, at) => (item == null ? [] : parsePart(item, `${path}[${at}]`)))
}
