import { isObject, type JsonObject, tryParse } from "../../adapters/util/json.js"
import type { Cursor, Found, Reading } from "./cursor.js"
import type { CallFormat } from "./formats.js"
import { type Pattern, pattern } from "./pattern.js"
import { readJson } from "./read-json.js"
import { readMarked } from "./read-marked.js"
import { readTagged } from "./read-tagged.js"
import type { Sink } from "./sink.js"

/** Each offered tool's parameters, by name. */
export type ToolSchemas = ReadonlyMap<string, JsonObject>

/** The sources of the patterns with which a turn's first call can begin. */
export function openingsOf({ section, heads }: CallFormat): string[] {
  return heads.map((head) => (section?.open ?? "") + head)
}

/** Reads the tool calls of one format. */
export class CallReader {
  readonly openings: readonly Pattern[]
  /** Set when the text ended at the token limit, so that an unfinished call must stay unfinished. */
  truncated = false
  readonly #envelope?: Pattern
  readonly #tails: readonly Pattern[]
  readonly #nextHeads: readonly Pattern[]

  constructor(
    readonly format: CallFormat,
    readonly tools: ToolSchemas,
    private readonly cursor: Cursor,
    private readonly sink: Sink,
  ) {
    const { envelope, tails, heads, separator = "" } = format
    this.#envelope = envelope ? pattern(`${envelope} {`) : undefined
    this.openings = [...openingsOf(format).map(pattern), ...(this.#envelope ? [this.#envelope] : [])]
    this.#tails = tails.map((tail) => pattern(tail.trim()))
    this.#nextHeads = heads.map((head) => pattern((separator + head).trimStart()))
  }

  /** Reads the calls that begin with `opening`. If they turn out to be no call, it returns their text. */
  *read(opening: Found): Reading<string | undefined> {
    if (opening.pattern === this.#envelope) return yield* this.#readEnvelope(opening)
    for (let head: Found | undefined = opening; head; head = yield* this.cursor.accept(this.#nextHeads)) {
      const name = head.values.NAME ?? ""
      this.sink.openCall(name)
      if (!(yield* this.#readArguments(this.tools.get(name) ?? {}))) return undefined
      yield* this.cursor.accept(this.#tails)
      this.sink.closeCall()
    }
    yield* this.cursor.accept([pattern(this.format.section?.close.trim() ?? "")])
    return undefined
  }

  *#readArguments(parameters: JsonObject): Reading<boolean> {
    const { cursor } = this
    const style = this.format.arguments
    const emit = (json: string): void => this.sink.appendCall(json)
    if (style.style === "marked") return yield* readMarked(cursor, style.quote, emit)
    if (style.style === "tagged") {
      if (!(yield* readTagged(cursor, { style, parameters, tails: this.#tails }, emit))) return false
      // A truncated call stays unclosed, since more arguments might have followed.
      if (this.truncated && !(yield* cursor.lookAhead(this.#tails))) return false
      emit("}")
      return true
    }
    yield* cursor.skipSpace()
    const first = yield* cursor.peek()
    if (first === "{") return yield* readJson(cursor, emit)
    if (first !== '"') {
      yield* cursor.accept([pattern("null")])
      return first !== undefined
    }
    // Models that learnt from OpenAI's wire format write the arguments as a string of JSON.
    const quoted = yield* this.#gatherJson()
    const inner = tryParse(quoted)
    emit(typeof inner === "string" ? inner : quoted)
    return typeof inner === "string"
  }

  *#gatherJson(): Reading<string> {
    let source = ""
    yield* readJson(this.cursor, (text) => {
      source += text
    })
    return source
  }

  *#readEnvelope(opening: Found): Reading<string | undefined> {
    this.cursor.buffer = `{${this.cursor.buffer}`
    const source = yield* this.#gatherJson()
    const call = tryParse(source)
    if (!isObject(call) || typeof call.name !== "string") return opening.text + source.slice(1)
    const given = call.arguments ?? call.parameters ?? {}
    this.sink.openCall(call.name)
    this.sink.appendCall(typeof given === "string" ? given : JSON.stringify(given))
    this.sink.closeCall()
    yield* this.cursor.accept(this.#tails.map(({ source }) => pattern(source.replace(/^}\s*/, ""))))
    return undefined
  }
}
