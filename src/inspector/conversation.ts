import type { MediaPart, Part } from "../../adapters/internal/parts.js"
import type { InternalRequest, RawPrompt } from "../../adapters/internal/request.js"
import type { PartView, Turn } from "./api.js"
import { bounded } from "./cut.js"

/** The page never loads a client's media, so a description is all that is kept. */
function describeMedia({ source }: MediaPart): string {
  if (source.type === "url") return source.url
  return `${source.mediaType}, ${Math.ceil((source.data.length * 3) / 4 / 1000)} kB`
}

function viewPart(part: Part): PartView {
  const { type } = part
  switch (type) {
    case "tool-call":
      return { type, name: part.name, text: bounded(part.arguments) }
    case "tool-result": {
      const text = part.content.map((inner) => viewPart(inner).text).join("\n")
      return { type: part.isError ? "tool-error" : type, name: part.name ?? part.callId, text: bounded(text) }
    }
    case "media":
      return { type: part.kind, name: part.filename, text: bounded(describeMedia(part)) }
    case "native":
      return { type, name: part.name, text: bounded(part.text ?? "") }
    default:
      return { type, text: bounded(part.text) }
  }
}

function viewPrompt({ inputs, suffix, files = [] }: RawPrompt): PartView[] {
  return [
    ...files.map(({ name, text }) => ({ type: "document", name, text })),
    ...inputs.map((input) => ({ type: "text", text: typeof input === "string" ? input : input.join(" ") })),
    ...(suffix ? [{ type: "suffix", text: suffix }] : []),
  ].map((part) => ({ ...part, text: bounded(part.text) }))
}

/** A request as a list of turns for display, whatever its protocol. */
export function conversationOf({ tools, messages, prompt }: InternalRequest): Turn[] {
  if (prompt) return [{ role: "prompt", path: "prompt", parts: viewPrompt(prompt) }]
  const turns = messages.map(({ role, path, parts }): Turn => ({ role, path, parts: parts.map(viewPart) }))
  if (tools.length === 0) return turns
  const names = bounded(tools.map(({ name }) => name).join(", "))
  return [{ role: "tools", path: "tools", parts: [{ type: "text", text: names }] }, ...turns]
}

/** In characters. An empty part counts too, since its object takes memory. */
export function sizeOf(conversation: Turn[]): number {
  let size = 0
  for (const { parts } of conversation) for (const { text } of parts) size += text.length + 64
  return size
}
