import { GEMINI } from "../../gemini/protocol.js"
import type { Extra, Protocol } from "../../internal/extra.js"
import { isContent, type MediaPart, type Part } from "../../internal/parts.js"
import type { Message } from "../../internal/request.js"
import { aboutDocument } from "../../shared/media.js"
import { omit } from "../../util/json.js"
import { mapChanged } from "../../util/map-changed.js"

// Some content is nested in a block or a field that only its own protocol has. Any other gets it as ordinary parts.

function unpackDocument(part: MediaPart, to: Protocol): Part[] {
  // Gemini has no field for a file's name, and a question may refer to the file by it.
  const name =
    to === GEMINI && part.filename ? `The next document is named ${JSON.stringify(part.filename)}.\n` : ""
  const text = name + aboutDocument(part.extra?.fields.context)
  if (!text) return [part]
  const document = { ...part, extra: withoutContext(part.extra) }
  return [{ type: "text", text }, document]
}

/** A document's extra, once its `context` has become text. */
export function withoutContext(extra: Extra | undefined): Extra | undefined {
  return extra && { ...extra, fields: omit(extra.fields, ["context"]) }
}

function isPacked(part: Part): boolean {
  if (part.type === "tool-result") return part.content.some(isPacked)
  return part.type === "native" ? part.parts !== undefined : part.type === "media" && part.kind === "document"
}

function unpackPart(part: Part, to: Protocol): Part[] {
  if (!isPacked(part)) return [part]
  if (part.type === "native") return part.parts ?? []
  if (part.type === "media") return unpackDocument(part, to)
  if (part.type !== "tool-result") return [part]
  return [{ ...part, content: part.content.flatMap((item) => unpackPart(item, to)).filter(isContent) }]
}

/** The messages of a client of another protocol than `to`, with their nested content as parts of its own. */
export function unpackMessages(messages: Message[], to: Protocol): Message[] {
  return mapChanged(messages, (message) => {
    if (!message.parts.some(isPacked)) return message
    return { ...message, parts: message.parts.flatMap((part) => unpackPart(part, to)) }
  })
}
