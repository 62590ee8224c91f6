import type { Part } from "../internal/parts.js"
import type { Message } from "../internal/request.js"

const PREAMBLE = "The earlier part of this conversation has been replaced by this summary. Continue from it."

/** A part that declares a tool must outlive a summary, or the tool would be lost. */
function declaresTool(part: Part): boolean {
  return part.type === "native" && Boolean(part.carried || part.reveals)
}

function keeping(messages: readonly Message[], keeps: (part: Part, message: Message) => boolean): Message[] {
  return messages
    .map((message) => ({
      ...message,
      parts: message.parts.filter((part) => declaresTool(part) || keeps(part, message)),
    }))
    .filter(({ parts }) => parts.length > 0)
}

function holdsSummary(part: Part): boolean {
  return part.type === "native" && part.summary !== undefined
}

export function hasSummary({ parts }: Message): boolean {
  return parts.some(holdsSummary)
}

/** Replaces what comes before the last summary with that summary, as a user's message. The system prompt stays. */
export function applySummary(messages: Message[]): Message[] {
  const at = messages.findLastIndex(hasSummary)
  const holder = messages[at]
  const partAt = holder?.parts.findLastIndex(holdsSummary) ?? -1
  const part = holder?.parts[partAt]
  if (!holder || part?.type !== "native" || !part.summary) return messages
  const { text, keepsUser = false } = part.summary
  const earlier = [...messages.slice(0, at), { ...holder, parts: holder.parts.slice(0, partAt) }]
  const firstUser = earlier.findIndex(({ role }) => role === "user")
  const opening = firstUser < 0 ? earlier.length : firstUser
  const system = keeping(earlier.slice(0, opening), (_, { role }) => role === "system")
  const retained = keeping(
    earlier.slice(opening),
    ({ type }, { role }) => keepsUser && role !== "assistant" && type !== "tool-result",
  )
  const summary: Message = {
    role: "user",
    parts: [{ type: "text", text: `${PREAMBLE}\n\n${text}` }],
    path: holder.path,
  }
  const rest = holder.parts.slice(partAt + 1)
  return [
    ...system,
    ...(keepsUser ? [...retained, summary] : [summary, ...retained]),
    ...(rest.length > 0 ? [{ ...holder, parts: rest }] : []),
    ...messages.slice(at + 1),
  ]
}
