import { asList, isObject, type JsonObject, omit, tryParse, tryParseExact } from "../../adapters/util/json.js"
import { stringifyJson } from "../../adapters/util/json-numbers.js"
import type { Cursor, Found, Reading } from "./cursor.js"
import type { ArgumentStyle, CallFormat } from "./formats.js"
import { type Match, type Pattern, pattern } from "./pattern.js"
import { ElementReader } from "./read-elements.js"
import { readJsonValue } from "./read-json.js"
import { LiteralReader } from "./read-literal.js"
import { TaggedReader } from "./read-tagged.js"
import { SchemaView } from "./schema-types.js"
import type { Sink } from "./sink.js"

/** Each offered tool's parameters, by name. */
export type ToolSchemas = ReadonlyMap<string, JsonObject>

/** The sources of the patterns with which a turn's first call can begin. */
export function openingsOf({ section, heads }: CallFormat): string[] {
  return heads.map((head) => (section?.open ?? "") + head)
}

/** How arguments of this style can start. */
function startsOf(style: ArgumentStyle): string[] {
  switch (style.style) {
    case "json":
      return ["{", '"', "null"]
    case "marked":
      return ["{"]
    case "python":
      return ["("]
    case "tagged":
      return [style.open]
    case "elements":
      return [`${style.prefix}<`]
  }
}

/** Reads the tool calls of one format. */
export class CallMarkupReader {
  readonly openings: readonly Pattern[]
  /** The end of the section, if the format has one. */
  readonly closings: readonly Pattern[]
  /** Set when the text ended at the token limit, so that an unfinished call must stay unfinished. */
  truncated = false
  readonly #envelope?: Pattern
  readonly #tails: readonly Pattern[]
  readonly #nextHeads: readonly Pattern[]
  readonly #afterHead: readonly Pattern[]

  constructor(
    readonly format: CallFormat,
    private readonly tools: ToolSchemas,
    private readonly cursor: Cursor,
    private readonly sink: Sink,
  ) {
    const { envelope, tails, heads, bareHead, section, separator = "" } = format
    this.#envelope = envelope ? pattern(`${envelope} {`) : undefined
    this.openings = [...[...openingsOf(format), ...asList(bareHead)].map(pattern), ...asList(this.#envelope)]
    this.closings = section?.close ? [pattern(section.close.trim())] : []
    this.#tails = tails.map((tail) => pattern(tail.trim()))
    this.#nextHeads = heads.map((head) => pattern((separator + head).trimStart()))
    this.#afterHead = [
      ...startsOf(format.arguments).map(pattern),
      ...this.#tails.filter(({ source }) => source),
    ]
  }

  /**
   * The opening at the cursor, if a call follows it. Prose can mention the syntax, so an opening must name an
   * offered tool, unless it is whole and `startsLine`. Nothing is consumed.
   */
  *findOpening(startsLine: boolean): Reading<Match | undefined> {
    const { anchored, bareHead, messageStart } = this.format
    const opening = yield* this.cursor.lookAhead(this.openings)
    if (!opening || opening.pattern === this.#envelope) return opening
    const isWhole = !anchored && !messageStart && opening.pattern.source !== bareHead
    const isNamed = this.tools.has(opening.values.NAME ?? "") || (isWhole && startsLine)
    return isNamed && (yield* this.#hasArguments(opening)) ? opening : undefined
  }

  /** Reads the calls that begin with `opening`. If they turn out to be no call, it returns their text. */
  *read(opening: Match): Reading<string | undefined> {
    const { cursor, sink } = this
    if (opening.pattern === this.#envelope)
      return yield* this.#readEnvelope({ ...opening, text: cursor.take(opening.end) })
    for (let head: Match | undefined = opening; head; head = yield* this.#findNextHead()) {
      const name = head.values.NAME ?? ""
      cursor.take(head.end)
      sink.openCall(name)
      if (!(yield* this.#readArguments(this.tools.get(name) ?? {}))) return undefined
      yield* cursor.accept(this.#tails)
      sink.closeCall()
    }
    return undefined
  }

  *#findNextHead(): Reading<Match | undefined> {
    const head = yield* this.cursor.lookAhead(this.#nextHeads)
    if (this.format.messageStart && !this.tools.has(head?.values.NAME ?? "")) return undefined
    return head && (yield* this.#hasArguments(head)) ? head : undefined
  }

  /** Whether arguments, or the call's end, follow a head. Anything else would be read as an empty call. */
  *#hasArguments({ end, values }: Match): Reading<boolean> {
    if (yield* this.cursor.lookAhead(this.#afterHead, end)) return true
    if (this.truncated && this.cursor.endsInside(this.#afterHead, end)) return true
    if (!(yield* this.cursor.endsAt(end))) return false
    const parameters = this.tools.get(values.NAME ?? "")
    return parameters !== undefined && asList(parameters.required).length === 0
  }

  *#readArguments(parameters: JsonObject): Reading<boolean> {
    const { cursor } = this
    const style = this.format.arguments
    const tails = this.#tails
    const emit = (json: string): void => this.sink.appendCall(json)
    if (style.style === "marked" || style.style === "python")
      return yield* new LiteralReader(cursor, style, emit).value()
    if (style.style === "tagged" || style.style === "elements") {
      const afterCall = [...this.closings, ...this.#nextHeads]
      const schema = new SchemaView(parameters)
      emit("{")
      const isWhole =
        style.style === "tagged"
          ? yield* new TaggedReader(cursor, style, schema, tails, afterCall).read(emit)
          : yield* new ElementReader(cursor, style.prefix, emit).children(schema)
      // A truncated call stays unclosed, since more arguments might have followed.
      if (!isWhole || (this.truncated && !(yield* cursor.lookAhead(tails)))) return false
      emit("}")
      return true
    }
    yield* cursor.skipSpace()
    const first = yield* cursor.peek()
    if (first === "{") return yield* readJsonValue(cursor, emit)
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
    yield* readJsonValue(this.cursor, (text) => {
      source += text
    })
    return source
  }

  *#readEnvelope(opening: Found): Reading<string | undefined> {
    this.cursor.putBack("{")
    const source = yield* this.#gatherJson()
    const call = tryParseExact(source)
    if (!isObject(call) || typeof call.name !== "string") return opening.text + source.slice(1)
    // Some models put the arguments beside the name.
    const given =
      call.arguments ?? call.parameters ?? omit(call, ["name", "type", "id", "arguments", "parameters"])
    this.sink.openCall(call.name)
    this.sink.appendCall(typeof given === "string" ? given : stringifyJson(given))
    this.sink.closeCall()
    yield* this.cursor.accept(this.#tails.map(({ source }) => pattern(source.replace(/^}\s*/, ""))))
    return undefined
  }
}
