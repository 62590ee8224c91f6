import { lookup, tryParse } from "../../adapters/util/json.js"
import type { Cursor, Reading } from "./cursor.js"
import type { ArgumentStyle } from "./formats.js"
import { type Pattern, pattern } from "./pattern.js"
import { type EmitText, escapeJson } from "./read-json.js"

type LiteralStyle = Extract<ArgumentStyle, { style: "marked" | "python" }>

const MAX_DEPTH = 100

export const PYTHON_WORDS: Record<string, string> = { True: "true", False: "false", None: "null" }

const ESCAPES: Record<string, string> = {
  ...{ n: "\n", t: "\t", r: "\r", b: "\b", f: "\f" },
  ...{ "'": "'", '"': '"', "\\": "\\", "/": "/" },
}

/** Reads the notations that look like JSON: Gemma's, and Python's. Either may have strings in plain quotes. */
export class LiteralReader {
  readonly #marks: readonly Pattern[]
  /** The characters that end a list or an object. */
  readonly #closers: string

  constructor(
    private readonly cursor: Cursor,
    private readonly style: LiteralStyle,
    private readonly emit: EmitText,
  ) {
    this.#marks = style.style === "marked" ? [pattern(style.quote)] : []
    this.#closers = style.style === "python" ? "]})" : "]}"
  }

  /** Rewrites a value as JSON while it arrives. False if the text ends inside it. */
  *value(depth = 0): Reading<boolean> {
    const { cursor } = this
    const isWhole = yield* this.#string()
    if (isWhole !== undefined) return isWhole
    const opener = yield* cursor.peek()
    if (opener === undefined || depth > MAX_DEPTH) return false
    if (opener === "{" || opener === "[") return yield* this.#members(opener === "{", depth)
    // The outermost parentheses hold the keyword arguments, and any others a tuple.
    if (opener === "(" && this.style.style === "python") return yield* this.#members(depth === 0, depth)
    const word = yield* this.#word(`,${this.#closers}`)
    const source = lookup(PYTHON_WORDS, word) ?? (word || "null")
    this.emit(tryParse(source) === undefined ? JSON.stringify(word) : source)
    return true
  }

  *#members(hasKeys: boolean, depth: number): Reading<boolean> {
    const { cursor, emit } = this
    cursor.take(1)
    emit(hasKeys ? "{" : "[")
    for (let first = true; ; first = false) {
      yield* cursor.skipSpace()
      if (!first && (yield* cursor.peek()) === ",") cursor.take(1)
      yield* cursor.skipSpace()
      const next = yield* cursor.peek()
      if (next === undefined) return false
      if (this.#closers.includes(next)) break
      if (!first) emit(",")
      if (hasKeys && !(yield* this.#key())) return false
      if (!(yield* this.value(depth + 1))) return false
    }
    cursor.take(1)
    emit(hasKeys ? "}" : "]")
    return true
  }

  *#key(): Reading<boolean> {
    const quoted = yield* this.#string()
    const key = yield* this.#word(this.style.style === "python" ? ":=" : ":")
    if (this.cursor.take(1) === "") return false
    this.emit(quoted ? ":" : `${JSON.stringify(key)}:`)
    return true
  }

  /** `undefined` if no string comes next, and false if the text ends inside it. */
  *#string(): Reading<boolean | undefined> {
    const { cursor, emit } = this
    yield* cursor.skipSpace()
    const marked = yield* cursor.accept(this.#marks)
    const quote = marked ? undefined : yield* cursor.peek()
    if (!marked && quote !== '"' && quote !== "'") return undefined
    const pass = (text: string): void => emit(escapeJson(text))
    emit('"')
    const closed = marked ? yield* cursor.scan(this.#marks, pass) : yield* this.#quoted(cursor.take(1), pass)
    if (closed) emit('"')
    return Boolean(closed)
  }

  /** A quote ends the string only before punctuation. Any other is the model's apostrophe, as in 'it's late'. */
  *#quoted(quote: string, pass: EmitText): Reading<boolean> {
    const { cursor } = this
    const stops = [pattern(quote), pattern("\\")]
    for (let stop = yield* cursor.scan(stops, pass); stop; stop = yield* cursor.scan(stops, pass)) {
      if (stop.text !== quote) {
        pass(yield* this.#escaped())
        continue
      }
      const next = yield* cursor.peek(yield* cursor.pastSpace())
      if (next === undefined || `,:${this.#closers}`.includes(next)) return true
      pass(quote)
    }
    return false
  }

  /** What a backslash and the text after it stand for. As in Python, an unknown escape keeps its backslash. */
  *#escaped(): Reading<string> {
    const { cursor } = this
    const char = yield* cursor.peek()
    if (char === "u") yield* cursor.peek(4)
    if (/^u[\da-fA-F]{4}/.test(cursor.buffer))
      return String.fromCharCode(Number.parseInt(cursor.take(5).slice(1), 16))
    const known = lookup(ESCAPES, char)
    if (known) cursor.take(1)
    return known ?? "\\"
  }

  *#word(stops: string): Reading<string> {
    let word = ""
    while (!stops.includes((yield* this.cursor.peek()) ?? "")) word += this.cursor.take(1)
    return word.trim()
  }
}
