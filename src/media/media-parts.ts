import type { ContentPart, MediaPart, Part } from "../../adapters/internal/parts.js"
import type { InternalRequest } from "../../adapters/internal/request.js"
import { mapChanged } from "../../adapters/util/map-changed.js"

export interface PlacedMedia {
  part: MediaPart
  /** The path of its message. */
  path: string
  /** Whether it follows the model's last message, so that no earlier request has held it. */
  isNew: boolean
}

function holdsMedia(part: Part): boolean {
  return part.type === "media" || (part.type === "tool-result" && part.content.some(holdsMedia))
}

/** Every request is asked this, so it builds nothing. */
export function hasMedia({ messages }: InternalRequest): boolean {
  for (const { parts } of messages) if (parts.some(holdsMedia)) return true
  return false
}

/** A request's media, in order, with those in tool results. */
export function listMedia({ messages }: InternalRequest): PlacedMedia[] {
  const lastAnswer = messages.findLastIndex(({ role }) => role === "assistant")
  return messages.flatMap(({ parts, path = "messages" }, at) =>
    parts
      .flatMap((part): Part[] => (part.type === "tool-result" ? part.content : [part]))
      .filter((part) => part.type === "media")
      .map((part) => ({ part, path, isNew: at > lastAnswer })),
  )
}

/** A copy of the request, which shares every message that has no replacement. */
export function replaceMedia(
  request: InternalRequest,
  replacements: ReadonlyMap<Part, ContentPart>,
): InternalRequest {
  function replacePart(part: Part): Part {
    if (part.type !== "tool-result") return replacements.get(part) ?? part
    const content = mapChanged(part.content, (item) => replacements.get(item) ?? item)
    return content === part.content ? part : { ...part, content }
  }
  const messages = mapChanged(request.messages, (message) => {
    const parts = mapChanged(message.parts, replacePart)
    return parts === message.parts ? message : { ...message, parts }
  })
  return { ...request, messages }
}
