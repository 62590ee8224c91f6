import type { Losses } from "../internal/losses.js"
import type { ToolCallPart } from "../internal/parts.js"
import type { Message } from "../internal/request.js"
import { isObject, type JsonObject, tryParse, withoutLoneSurrogates } from "../util/json.js"

/** The system messages that open a conversation, and the rest. */
export function splitSystem(messages: readonly Message[]): [system: Message[], turns: Message[]] {
  const found = messages.findIndex(({ role }) => role !== "system")
  const at = found < 0 ? messages.length : found
  return [messages.slice(0, at), messages.slice(at)]
}

/**
 * Joins neighbouring messages of one role into a turn, for targets that want the results of parallel
 * calls together and ahead of any text.
 */
export function mergeTurns(messages: readonly Message[]): Message[] {
  const turns: Message[] = []
  for (const message of messages) {
    const last = turns.at(-1)
    if (last?.role === message.role) last.parts.push(...message.parts)
    else turns.push({ ...message, parts: [...message.parts] })
  }
  for (const turn of turns) {
    turn.parts.sort((a, b) => Number(b.type === "tool-result") - Number(a.type === "tool-result"))
  }
  return turns
}

/**
 * A call's arguments, for a protocol that takes them as an object. Text that is not a JSON object is kept
 * unrepaired under `malformed_arguments`, so that one bad call in the history does not fail every later
 * request.
 */
export function argumentsObject(call: ToolCallPart, path: string, losses: Losses): JsonObject {
  const parsed = call.arguments.trim() === "" ? null : tryParse(withoutLoneSurrogates(call.arguments))
  if (parsed === null) return {}
  if (isObject(parsed)) return parsed
  losses.add(`${path}.arguments`, "changed", "malformed-arguments")
  return { malformed_arguments: call.arguments }
}

/** `argumentsObject` for a call in a reply. */
export function replyArguments(call: ToolCallPart, losses: Losses): JsonObject {
  return argumentsObject(call, "reply.tool_call", losses)
}

/** Pairs results with calls in protocols where ids are optional: by id, else by name, else in order. */
export class OpenCalls {
  #calls: ToolCallPart[] = []

  /** Starts a new assistant turn. If it has calls, earlier ones can no longer be answered. */
  open(calls: ToolCallPart[]): void {
    if (calls.length > 0) this.#calls = calls
  }

  answer(id: string | undefined, name: string | undefined): string | undefined {
    const call =
      this.#calls.find((open) => open.id === id) ??
      this.#calls.find((open) => open.name === name) ??
      (id || name ? undefined : this.#calls[0])
    this.#calls = this.#calls.filter((open) => open !== call)
    return call?.id ?? id
  }
}
