import type { Part, ToolCallPart, ToolResultPart } from "../internal/parts.js"
import type { Message } from "../internal/request.js"
import { describeOutcome, type SearchDialect, type SearchOutcome } from "./web-search.js"

export function resultPart({ id, name }: ToolCallPart, outcome: SearchOutcome): ToolResultPart {
  const content = [{ type: "text" as const, text: describeOutcome(outcome) }]
  return { type: "tool-result", callId: id, name, content, isError: outcome.type === "failure" || undefined }
}

/** Whether a history holds a search that we ran. No provider would accept that as its own. */
export function holdsOwnSearch(messages: readonly Message[], dialect: SearchDialect): boolean {
  return messages.some(({ parts }) =>
    parts.some((part) => part.type === "native" && dialect.readPart?.(part)?.id.startsWith(dialect.idPrefix)),
  )
}

/**
 * Turns a history's hosted searches into calls of the function `name`, and their results. A hosted search lies
 * inside one assistant message, so that message is split wherever the model had waited for results.
 */
export function replaySearches(
  messages: readonly Message[],
  dialect: SearchDialect,
  name: string,
): Message[] {
  const replayed: Message[] = []
  const calls = new Map<string, ToolCallPart>()
  let results: Part[] = []

  function add(message: Message, parts: Part[]): void {
    if (parts.length > 0) replayed.push({ ...message, parts })
  }

  function addResults(path: string): void {
    add({ role: "user", path, parts: [] }, results)
    results = []
  }

  function replayTurn(message: Message): void {
    let parts: Part[] = []
    for (const part of message.parts) {
      const past = part.type === "native" ? dialect.readPart?.(part) : undefined
      if (!past) {
        if (results.length > 0) {
          add(message, parts)
          addResults(message.path)
          parts = []
        }
        parts.push(part)
        continue
      }
      const { id, query, outcome } = past
      if (query !== undefined) {
        const call: ToolCallPart = { type: "tool-call", id, name, arguments: JSON.stringify({ query }) }
        calls.set(id, call)
        parts.push(call)
      }
      const call = calls.get(id)
      if (call && outcome) results.push(resultPart(call, outcome))
    }
    add(message, parts)
  }

  for (const message of messages) {
    if (message.role === "user") {
      replayed.push({ ...message, parts: [...results.splice(0), ...message.parts] })
      continue
    }
    addResults(message.path)
    if (message.role === "assistant") replayTurn(message)
    else replayed.push(message)
  }
  addResults(messages.at(-1)?.path ?? "messages")
  return replayed
}
