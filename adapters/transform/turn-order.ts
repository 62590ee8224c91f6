import type { Losses } from "../internal/losses.js"
import { isResult, type Part } from "../internal/parts.js"
import type { Message } from "../internal/request.js"
import { splitSystem } from "../shared/history.js"
import { mapChanged } from "../util/map-changed.js"
import type { ModelRules } from "./quirks.js"

type Repair = (messages: Message[], losses: Losses) => Message[]

/** A turn that the client did not send. Its text is fixed, so that it is the same in every later request. */
function filler(role: Message["role"], text: string, path: string, losses: Losses): Message {
  losses.add(path, "changed", "repaired-history")
  return { role, parts: [{ type: "text", text }], path }
}

const isBlankText = (part: Part): boolean => part.type === "text" && !part.seal && !/\S/.test(part.text)
const hasBlankText = (part: Part): boolean =>
  part.type === "tool-result" ? part.content.some(isBlankText) : isBlankText(part)

const dropBlankText: Repair = (messages, losses) =>
  mapChanged(messages, (message) => {
    const { role, path, extra } = message
    // A message with no content may still be there for a field that we do not model.
    if (message.parts.length > 0 ? !message.parts.some(hasBlankText) : extra && role === "system")
      return message
    const parts = message.parts
      .filter((part) => !isBlankText(part))
      .map((part) =>
        part.type === "tool-result"
          ? { ...part, content: part.content.filter((item) => !isBlankText(item)) }
          : part,
      )
    if (parts.length > 0) return { ...message, parts }
    return role === "user" ? filler(role, "(empty message)", path, losses) : undefined
  })

const joinSystem: Repair = (messages) => {
  const [first, second] = messages
  if (first?.role !== "system" || second?.role !== "system") return messages
  const [system, turns] = splitSystem(messages)
  return [{ ...first, parts: system.flatMap(({ parts }) => parts) }, ...turns]
}

const openWithUser: Repair = (messages, losses) => {
  const [system, turns] = splitSystem(messages)
  if (turns[0]?.role === "user" && turns[0].parts[0]?.type !== "tool-result") return messages
  return [...system, filler("user", "Begin.", turns[0]?.path ?? "messages", losses), ...turns]
}

const answerResults: Repair = (messages, losses) =>
  messages.flatMap((message, at) => {
    const { role, parts, path } = message
    const results = parts.filter(isResult)
    const before = results.length > 0 ? results : (messages[at - 1]?.parts ?? [])
    if (role !== "user" || results.length === parts.length || before.length === 0 || !before.every(isResult))
      return message
    return [
      ...(results.length > 0 ? [{ role, parts: results, path }] : []),
      filler("assistant", "Noted.", path, losses),
      { ...message, parts: parts.filter((part) => !isResult(part)) },
    ]
  })

const joinNeighbours: Repair = (messages) => {
  const joined: Message[] = []
  for (const message of messages) {
    const last = joined.at(-1)
    if (last?.role === message.role && !message.parts.some(isResult)) last.parts.push(...message.parts)
    else joined.push({ ...message, parts: [...message.parts] })
  }
  return joined
}

/** A turn that ends in a hosted tool's block was paused by the provider, which wants it back as it is. */
const askToContinue: Repair = (messages, losses) => {
  const last = messages.at(-1)
  if (last?.role !== "assistant" || last.parts.some(({ type }) => type === "native")) return messages
  const text = "Continue your last message from exactly where it stops. Do not repeat any of it."
  return [...messages, filler("user", text, last.path, losses)]
}

export function repairTurnOrder(given: Message[], rules: ModelRules, losses: Losses): Message[] {
  const { alternate_roles } = rules
  let messages = given
  if (rules.blank_text === false) messages = dropBlankText(messages, losses)
  if (rules.one_system || rules.late_system === false) messages = joinSystem(messages, losses)
  if (rules.user_first || alternate_roles) messages = openWithUser(messages, losses)
  if (rules.user_after_result === false || alternate_roles) messages = answerResults(messages, losses)
  if (alternate_roles) messages = joinNeighbours(messages, losses)
  if (rules.prefill === false) messages = askToContinue(messages, losses)
  return messages
}
