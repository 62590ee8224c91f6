import { ANTHROPIC } from "../anthropic/protocol.js"
import { INTERACTIONS } from "../gemini/interactions/protocol.js"
import { GEMINI } from "../gemini/protocol.js"
import { invalid } from "../internal/errors.js"
import type { Protocol } from "../internal/extra.js"
import { RESPONSES } from "../openai/responses/protocol.js"
import { CHAT } from "../openai/shared/protocol.js"
import { documentText, mediaKind, toUrl } from "../shared/media.js"
import { textToBase64 } from "../util/base64.js"
import { isObject, type JsonObject, omit, pick } from "../util/json.js"
import { joinPath } from "../util/validate.js"
import { type FileContent, MISSING } from "./content.js"

/** How one protocol names a file in a request, and how it carries one inline. */
export interface FileDialect {
  /** The body's fields that can hold blocks. */
  roots: readonly string[]
  /** The fields of a message or block that can hold more blocks. A tool call's arguments are never among them. */
  nested: readonly string[]
  /** The dotted path to the block's file id, if it has a place for one. */
  idField(block: JsonObject): string | undefined
  /** The block with the content in place of the id. `path` leads to the block. */
  inline(block: JsonObject, content: FileContent, path: readonly PropertyKey[]): JsonObject
}

const CACHE_MARKS = ["cache_control", "prompt_cache_breakpoint"]

function textBlock(type: string, block: JsonObject, text: string, filename: string | undefined): JsonObject {
  return { type, text: documentText(text, filename), ...pick(block, CACHE_MARKS) }
}

function dataUrl({ mediaType, base64 }: { mediaType: string; base64: string }): string {
  return toUrl({ type: "base64", mediaType, data: base64 })
}

/** A text stays a document, so that Anthropic can cite it. */
function anthropicSource(content: FileContent): JsonObject {
  if ("text" in content) return { type: "text", media_type: "text/plain", data: content.text }
  return { type: "base64", media_type: content.mediaType, data: content.base64 }
}

const anthropic: FileDialect = {
  roots: ["messages"],
  nested: ["content", "source"],
  idField: ({ source }) => (isObject(source) && source.type === "file" ? "source.file_id" : undefined),
  inline(block, content) {
    const { filename } = content
    // Anthropic refuses an empty document. An image's or a missing file's block has no fields that a text must keep.
    if ("text" in content && (content === MISSING || !content.text.trim() || block.type !== "document"))
      return textBlock("text", block, content.text, filename)
    const source = anthropicSource(content)
    if ("text" in content || mediaKind(content.mediaType) !== "image")
      return { ...block, type: "document", source, title: block.title ?? filename }
    return { ...omit(block, ["title", "context", "citations"]), type: "image", source }
  },
}

const chat: FileDialect = {
  roots: ["messages"],
  nested: anthropic.nested,
  // Cursor sends Anthropic's blocks on this route.
  idField: (block) => (block.type === "file" ? "file.file_id" : anthropic.idField(block)),
  inline(block, content, path) {
    if (block.type !== "file") return anthropic.inline(block, content, path)
    const { filename } = content
    if ("text" in content) return textBlock("text", block, content.text, filename)
    const part = (type: string, value: JsonObject): JsonObject => ({
      type,
      [type]: value,
      ...pick(block, CACHE_MARKS),
    })
    const kind = mediaKind(content.mediaType)
    if (kind === "document") return part("file", { filename, file_data: dataUrl(content) })
    if (kind !== "audio") return part(`${kind}_url`, { url: dataUrl(content) })
    const format = content.mediaType.replace("audio/", "").replace("mpeg", "mp3")
    return part("input_audio", { data: content.base64, format })
  },
}

const SCREENSHOT = "computer_screenshot"
const RESPONSES_TYPES = new Set<unknown>(["input_file", "input_image", SCREENSHOT])
/** One transparent pixel. A screenshot can only be an image, so this stands for one that is missing. */
const BLANK_IMAGE =
  "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAAC0lEQVR4nGNgAAIAAAUAAXpeqz8AAAAASUVORK5CYII="

const responses: FileDialect = {
  roots: ["input"],
  nested: ["content", "output"],
  idField: ({ type }) => (RESPONSES_TYPES.has(type) ? "file_id" : undefined),
  inline(block, content, path) {
    const { filename } = content
    const isImage = "mediaType" in content && mediaKind(content.mediaType) === "image"
    if (block.type === SCREENSHOT) {
      if (!isImage && content !== MISSING)
        throw invalid(joinPath("", [...path, "file_id"]), "names a file that is not an image")
      return { ...omit(block, ["file_id"]), image_url: isImage ? dataUrl(content) : BLANK_IMAGE }
    }
    if ("text" in content) return textBlock("input_text", block, content.text, filename)
    const kept = pick(block, [...CACHE_MARKS, "detail"])
    if (isImage) return { type: "input_image", detail: "auto", ...kept, image_url: dataUrl(content) }
    return { type: "input_file", ...kept, filename, file_data: dataUrl(content) }
  },
}

// Google's APIs take every field in snake_case too.
const FILE_DATA = ["fileData", "file_data"]
const FUNCTION_RESPONSE = ["functionResponse", "function_response"]
const GEMINI_CONTENTS = ["contents", "content", "systemInstruction", "system_instruction"]

const gemini: FileDialect = {
  roots: [...GEMINI_CONTENTS, "requests", "generateContentRequest", "generate_content_request"],
  nested: ["parts", ...FUNCTION_RESPONSE, ...GEMINI_CONTENTS],
  idField({ fileData, file_data }) {
    const data = fileData ?? file_data
    if (!isObject(data)) return undefined
    return `${fileData ? "fileData" : "file_data"}.${data.fileUri ? "fileUri" : "file_uri"}`
  },
  inline(block, content, path) {
    // A function's response refers to an attachment by this name.
    const given = pick((block.fileData ?? block.file_data) as JsonObject, ["displayName", "display_name"])
    const inlineData = (mimeType: string, data: string): JsonObject => ({
      ...omit(block, FILE_DATA),
      inlineData: { ...given, mimeType, data },
    })
    if (!("text" in content)) return inlineData(content.mediaType, content.base64)
    // An attachment cannot be a text part.
    if (FUNCTION_RESPONSE.some((key) => path.includes(key)))
      return inlineData("text/plain", textToBase64(content.text))
    const isEmbedded = path.includes("content")
    return { text: isEmbedded ? content.text : documentText(content.text, content.filename) }
  },
}

const INTERACTION_TYPES = new Set<unknown>(["image", "audio", "video", "document"])

const interactions: FileDialect = {
  roots: ["input"],
  nested: ["content", "result"],
  idField: ({ type }) => (INTERACTION_TYPES.has(type) ? "uri" : undefined),
  inline(block, content) {
    if ("text" in content) return textBlock("text", block, content.text, content.filename)
    const { mediaType, base64 } = content
    return { ...omit(block, ["uri"]), type: mediaKind(mediaType), mime_type: mediaType, data: base64 }
  },
}

/** The other protocols have no place for a file's id. */
export const FILE_DIALECTS: ReadonlyMap<Protocol, FileDialect> = new Map([
  [CHAT, chat],
  [RESPONSES, responses],
  [ANTHROPIC, anthropic],
  [GEMINI, gemini],
  [INTERACTIONS, interactions],
])
