import { tryParse } from "../../adapters/util/json.js"
import type { Cursor, Found, Reading } from "./cursor.js"
import type { TaggedStyle } from "./formats.js"
import { type Pattern, pattern } from "./pattern.js"
import { type EmitText, escapeJson } from "./read-json.js"
import { PYTHON_WORDS } from "./read-literal.js"
import { jsonTypeOf, type SchemaView } from "./schema-types.js"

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

const CDATA = { opens: [pattern("<![CDATA[")], close: "]]>" }

export class TaggedReader {
  readonly #opens: readonly Pattern[]
  readonly #closes: readonly Pattern[]
  /** The markup that can show where a value ends, if the model has left out its closing tag. */
  readonly #unclosedEnds: readonly Pattern[]
  readonly #given = new Set<string>()

  constructor(
    private readonly cursor: Cursor,
    private readonly style: TaggedStyle,
    private readonly schema: SchemaView,
    /** What may follow the last argument. */
    private readonly tails: readonly Pattern[],
    /** What may follow the call. */
    private readonly afterCall: readonly Pattern[],
  ) {
    this.#opens = [pattern(style.open)]
    this.#closes = [pattern(style.close.trimEnd()), pattern(style.close.trim())]
    const markup = [...this.#opens, ...tails]
    this.#unclosedEnds = [...markup.map(({ source }) => pattern(`\n${source}`)), ...markup]
  }

  /** Rewrites the arguments as the members of a JSON object while they arrive. */
  *read(emit: EmitText): Reading<boolean> {
    const { cursor } = this
    for (let open = yield* cursor.accept(this.#opens); open; open = yield* cursor.accept(this.#opens)) {
      const { KEY = "", TYPE } = open.values
      const key = KEY.trim()
      emit(`${this.#given.size > 0 ? "," : ""}${JSON.stringify(key)}:`)
      this.#given.add(key)
      const declared = TYPE && (TYPE === "true" || TYPE === "string" ? ["string"] : [])
      const types = declared ? new Set(declared) : this.schema.member(key).types
      if (!(yield* readTyped(types, (pass) => this.#value(pass), emit))) return false
    }
    return true
  }

  *#value(pass: EmitText): Reading<boolean> {
    const { cursor } = this
    const inCdata = this.style.cdata && (yield* cursor.accept(CDATA.opens))
    const closes = inCdata ? [pattern(CDATA.close + this.style.close)] : this.#closes
    const ends = inCdata ? closes : [...closes, ...this.#unclosedEnds]
    for (let end = yield* cursor.scan(ends, pass); end; end = yield* cursor.scan(ends, pass)) {
      if (closes.includes(end.pattern)) {
        if (yield* this.#isBeforeMarkup()) return true
      } else if (yield* this.#endsUnclosedValue(end)) {
        cursor.putBack(end.text)
        return true
      }
      // The markup is part of the value. Its first character is passed, since a real tag may start inside it.
      pass(end.text.charAt(0))
      cursor.putBack(end.text.slice(1))
    }
    return false
  }

  /** A closing tag that no markup follows is part of the value, as in a file that quotes one. */
  *#isBeforeMarkup(): Reading<boolean> {
    const { cursor, tails } = this
    if (yield* cursor.lookAhead([...this.#opens, ...tails])) return true
    return cursor.ended && tails.some(({ source }) => source.startsWith(cursor.buffer.trim()))
  }

  /** Whether this markup ends an unclosed value: it opens a declared parameter that is missing, or ends the call. */
  *#endsUnclosedValue({ values }: Found): Reading<boolean> {
    const key = values.KEY?.trim()
    if (key !== undefined) return this.schema.member(key).isDeclared && !this.#given.has(key)
    return (yield* this.cursor.endsAt()) || (yield* this.cursor.lookAhead(this.afterCall)) !== undefined
  }
}

/** Emits a raw value as JSON. One that can only be a string streams, and any other waits for its end. */
export function* readTyped(
  types: ReadonlySet<string>,
  readRaw: (pass: EmitText) => Reading<boolean>,
  emit: EmitText,
): Reading<boolean> {
  if (types.size === 1 && types.has("string")) {
    emit('"')
    const isWhole = yield* readRaw((text) => emit(escapeJson(text)))
    if (isWhole) emit('"')
    return isWhole
  }
  let raw = ""
  const isWhole = yield* readRaw((text) => {
    raw += text
  })
  emit(isWhole ? typeValue(raw, types) : raw)
  return isWhole
}
