import { tryParse } from "../../adapters/util/json.js"
import type { Cursor, Reading } from "./cursor.js"
import { pattern } from "./pattern.js"
import { type Emit, escapeJson, readJson } from "./read-json.js"

const MAX_DEPTH = 100

function* readWord(cursor: Cursor, stops: string): Reading<string> {
  let word = ""
  for (
    let next = yield* cursor.peek();
    next !== undefined && !stops.includes(next);
    next = yield* cursor.peek()
  ) {
    word += cursor.take(1)
  }
  return word.trim()
}

/** Rewrites a value in Gemma's notation as JSON, as it arrives. False if the text ends inside it. */
export function* readMarked(cursor: Cursor, quote: string, emit: Emit, depth = 0): Reading<boolean> {
  const marks = [pattern(quote)]
  function* readString(): Reading<boolean> {
    emit('"')
    const closed = yield* cursor.scan(marks, (text) => emit(escapeJson(text)))
    if (closed) emit('"')
    return closed !== undefined
  }

  if (yield* cursor.accept(marks)) return yield* readString()
  yield* cursor.skipSpace()
  const opener = yield* cursor.peek()
  if (opener === undefined || depth > MAX_DEPTH) return false
  if (opener === '"') return yield* readJson(cursor, emit)
  if (opener !== "{" && opener !== "[") {
    const word = yield* readWord(cursor, ",]}")
    emit(word === "" || word === "None" ? "null" : tryParse(word) === undefined ? JSON.stringify(word) : word)
    return true
  }
  emit(cursor.take(1))
  for (let first = true; ; first = false) {
    yield* cursor.skipSpace()
    const next = yield* cursor.peek()
    if (next === undefined) return false
    if (next === "}" || next === "]") break
    if (!first) {
      if (next === ",") cursor.take(1)
      emit(",")
    }
    if (opener === "{") {
      const quoted = yield* cursor.accept(marks)
      if (quoted && !(yield* readString())) return false
      const key = yield* readWord(cursor, ":")
      if (cursor.take(1) === "") return false
      emit(quoted ? ":" : `${JSON.stringify(key)}:`)
    }
    if (!(yield* readMarked(cursor, quote, emit, depth + 1))) return false
  }
  cursor.take(1)
  emit(opener === "{" ? "}" : "]")
  return true
}
