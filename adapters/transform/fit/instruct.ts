import type { Part } from "../../internal/parts.js"
import type { Message } from "../../internal/request.js"
import { splitSystem } from "../../shared/history.js"

/**
 * Adds an instruction to the prompt, for an option that the model has no field for. It goes at the end of the system prompt, which leaves the
 * turns as they are in every later request.
 */
export function instruct(messages: readonly Message[], text: string, path: string): Message[] {
  const [system, turns] = splitSystem(messages)
  const last = system.pop() ?? { role: "system", parts: [], path }
  const part: Part = { type: "text", text }
  return [...system, { ...last, parts: [...last.parts, part] }, ...turns]
}
