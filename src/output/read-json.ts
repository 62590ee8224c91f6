import type { Cursor, Reading } from "./cursor.js"

export type EmitText = (json: string) => void

/** Passes on one JSON object, array or string as its source text. False if the text ends inside it. */
export function* readJsonValue(cursor: Cursor, emit: EmitText): Reading<boolean> {
  let depth = 0
  let inString = false
  let escaped = false
  while ((yield* cursor.peek()) !== undefined) {
    const text = cursor.buffer
    for (let at = 0; at < text.length; at++) {
      const char = text[at]
      if (escaped) escaped = false
      else if (char === "\\") escaped = inString
      else if (char === '"') inString = !inString
      else if (!inString && (char === "{" || char === "[")) depth++
      else if (!inString && (char === "}" || char === "]")) depth--
      if (depth > 0 || inString) continue
      emit(cursor.take(at + 1))
      return true
    }
    emit(cursor.take(text.length))
  }
  return false
}

/** Text as it stands between the quotes of a JSON string. */
export function escapeJson(text: string): string {
  return JSON.stringify(text).slice(1, -1)
}
