import { type JsonObject, tryParse } from "../../adapters/util/json.js"
import type { Cursor, Reading } from "./cursor.js"
import type { TaggedStyle } from "./formats.js"
import { type Pattern, pattern } from "./pattern.js"
import { type Emit, escapeJson } from "./read-json.js"
import { argumentTypes, jsonTypeOf } from "./schema-types.js"

const PYTHON_WORDS: Record<string, string> = { True: "true", False: "false", None: "null" }

/** Some templates write values as Python prints them, and their models do the same. */
function pythonToJson(text: string): string {
  return text.replace(
    /"(?:[^"\\]|\\.)*"|'((?:[^'\\]|\\.)*)'|\b(True|False|None)\b/gs,
    (whole, quoted?: string, word?: string) => {
      if (word) return PYTHON_WORDS[word] ?? whole
      if (quoted === undefined) return whole
      return `"${quoted.replace(/\\.|"/gs, (piece) => (piece === "\\'" ? "'" : piece === '"' ? '\\"' : piece))}"`
    },
  )
}

/** A raw value as JSON source text. It is a string unless it reads as a type that its schema allows. */
function typeValue(raw: string, types: ReadonlySet<string>): string {
  for (const source of [raw.trim(), pythonToJson(raw.trim())]) {
    const value = tryParse(source)
    if (value === undefined) continue
    const type = jsonTypeOf(value)
    if (!types.has("string") || (type !== "string" && types.has(type))) return source
  }
  return JSON.stringify(raw)
}

export interface TaggedCall {
  style: TaggedStyle
  parameters: JsonObject
  /** What may follow the last argument. */
  tails: readonly Pattern[]
}

/** Rewrites tagged arguments as a JSON object while they arrive. The caller adds the closing brace. */
export function* readTagged(
  cursor: Cursor,
  { style, parameters, tails }: TaggedCall,
  emit: Emit,
): Reading<boolean> {
  const opens = [pattern(style.open)]
  const closes = [pattern(style.close.trimEnd()), pattern(style.close.trim())]

  /** A closing tag that no markup follows is part of the value, as in a file that quotes one. */
  function* readValue(pass: (text: string) => void): Reading<boolean> {
    for (let close = yield* cursor.scan(closes, pass); close; close = yield* cursor.scan(closes, pass)) {
      if (yield* cursor.lookAhead([...opens, ...tails])) return true
      if (cursor.ended && tails.some(({ source }) => source.startsWith(cursor.buffer.trim()))) return true
      pass(close.text)
    }
    return false
  }

  emit("{")
  let separator = ""
  for (let open = yield* cursor.accept(opens); open; open = yield* cursor.accept(opens)) {
    const { KEY = "", TYPE } = open.values
    emit(`${separator}${JSON.stringify(KEY.trim())}:`)
    separator = ","
    const declared = TYPE && (TYPE === "true" || TYPE === "string" ? ["string"] : [])
    const types = declared ? new Set(declared) : argumentTypes(parameters, KEY.trim())
    if (types.size === 1 && types.has("string")) {
      emit('"')
      if (!(yield* readValue((text) => emit(escapeJson(text))))) return false
      emit('"')
      continue
    }
    let raw = ""
    const whole = yield* readValue((text) => {
      raw += text
    })
    emit(whole ? typeValue(raw, types) : raw)
    if (!whole) return false
  }
  return true
}
