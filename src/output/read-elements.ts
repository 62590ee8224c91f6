import type { Cursor, Reading } from "./cursor.js"
import { type Pattern, pattern } from "./pattern.js"
import type { EmitText } from "./read-json.js"
import { readTyped } from "./read-tagged.js"
import type { SchemaView } from "./schema-types.js"

const MAX_DEPTH = 100

/** Reads MiniMax-M3's notation, in which `{"tags": ["a"]}` is `<tags><item>a</item></tags>`. */
export class ElementReader {
  readonly #close: Pattern
  /** The closing tag comes first, since it fits the opening tag's pattern too. */
  readonly #tags: readonly Pattern[]

  constructor(
    private readonly cursor: Cursor,
    prefix: string,
    private readonly emit: EmitText,
  ) {
    this.#close = pattern(`${prefix}</$KEY>`)
    this.#tags = [this.#close, pattern(`${prefix}<$KEY>`)]
  }

  /** Rewrites the elements that come next as the members of a JSON object, or the items of a list. */
  *children(schema: SchemaView, isList = false, depth = 0): Reading<boolean> {
    for (let separator = ""; ; separator = ",") {
      const tag = yield* this.cursor.lookAhead(this.#tags)
      if (!tag || tag.pattern === this.#close) return true
      const key = tag.values.KEY ?? ""
      this.cursor.take(tag.end)
      this.emit(isList ? separator : `${separator}${JSON.stringify(key)}:`)
      if (!(yield* this.#content(isList ? schema.item : schema.member(key), depth))) return false
    }
  }

  /** Reads an element's content and its closing tag. */
  *#content(schema: SchemaView, depth: number): Reading<boolean> {
    const { cursor, emit } = this
    const { types } = schema
    const tag = yield* cursor.lookAhead(this.#tags)
    const isEmpty = tag?.pattern === this.#close
    const isContainer = isEmpty ? !types.has("string") && (types.has("array") || types.has("object")) : tag
    if (!isContainer) return yield* readTyped(types, (pass) => this.#text(pass), emit)
    if (depth > MAX_DEPTH) return false
    const isList = isEmpty
      ? types.has("array")
      : tag?.values.KEY === "item" && !schema.member("item").isDeclared
    emit(isList ? "[" : "{")
    if (!(yield* this.children(schema, isList, depth + 1)) || !(yield* cursor.accept([this.#close])))
      return false
    emit(isList ? "]" : "}")
    return true
  }

  *#text(pass: EmitText): Reading<boolean> {
    return (yield* this.cursor.scan([this.#close], pass)) !== undefined
  }
}
