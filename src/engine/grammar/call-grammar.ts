import type { JsonObject } from "../../../adapters/util/json.js"
import type { ArgumentStyle, CallFormat } from "../../output/formats.js"
import { fill, isSpace, type PartialMatch } from "../../output/pattern.js"
import { openingsOf, type ToolSchemas } from "../../output/read-calls.js"
import { type GrammarBuilder, literal, oneOf } from "./builder.js"
import type { Shape } from "./flatten.js"
import { membersRule } from "./members.js"
import { JSON_NOTATION, type Notation, rawNotation } from "./notations.js"
import { propertiesOf, SchemaGrammar } from "./schema-grammar.js"

type Tagged = Extract<ArgumentStyle, { style: "tagged" }>

const ID = "[a-zA-Z0-9_]{1,24}"

/** GBNF for a pattern's markup. `name` is what stands for `$NAME`. */
export function markup(grammar: GrammarBuilder, source: string, name = ""): string {
  // White space is flexible, but a space between two words is required, since it ends the first word.
  const pieces = source.split(/(\$ID|\$NAME|(?<=\w) (?=\w)|\s+)/).filter(Boolean)
  const written = pieces.map((piece, at) => {
    if (piece === "$ID") return ID
    if (piece === "$NAME") return literal(name)
    const separatesWords = /\w$/.test(pieces[at - 1] ?? "") && /^\w/.test(pieces[at + 1] ?? "")
    return isSpace(piece[0]) && !separatesWords ? grammar.space : literal(piece)
  })
  return written.join(" ") || '""'
}

/** GBNF for a turn's tool calls: in one format, with the offered tools' names, and valid for their schemas. */
export class CallGrammar {
  readonly #arguments = new Map<string, string>()

  constructor(
    private readonly grammar: GrammarBuilder,
    private readonly format: CallFormat,
    tools: ToolSchemas,
    private readonly parallel: boolean,
    relax: (tool: string, keyword: string) => void,
  ) {
    for (const [name, schema] of tools) {
      this.#arguments.set(
        name,
        grammar.rule(this.#argumentsOf(name, schema, (keyword) => relax(name, keyword))),
      )
    }
  }

  /** A whole turn of calls. */
  whole(): string {
    return `${this.#call(openingsOf(this.format))} ${this.#furtherCalls()}`
  }

  /** The rest of a turn whose first call has begun. `undefined` if it names no tool that is offered. */
  rest(openings: readonly PartialMatch[], endsInSpace: boolean): string | undefined {
    const alternatives = openings.flatMap(
      ({ pattern: { source }, restAt, values, partialValue: variable }) => {
        const inName = source.startsWith("$NAME", restAt)
        const leadingSpace = endsInSpace || variable ? "" : (/\s*$/.exec(source.slice(0, restAt))?.[0] ?? "")
        const left = source.slice(restAt)
        return [...this.#arguments].flatMap(([name, rule]) => {
          if (values.NAME ? values.NAME !== name : inName && !name.startsWith(variable)) return []
          const head = inName
            ? markup(this.grammar, leadingSpace + left, name.slice(variable.length))
            : variable
              ? `(${ID})? ${markup(this.grammar, left.replace("$ID", ""), name)}`
              : markup(this.grammar, leadingSpace + left, name)
          return [`${head} ${rule}`]
        })
      },
    )
    return alternatives.length > 0
      ? `${oneOf(alternatives)} ${this.#tail()} ${this.#furtherCalls()}`
      : undefined
  }

  #call(heads: readonly string[]): string {
    const alternatives = heads.flatMap((head) =>
      [...this.#arguments].map(([name, rule]) => `${markup(this.grammar, head, name)} ${rule}`),
    )
    return this.grammar.rule(`${oneOf(alternatives)} ${this.#tail()}`)
  }

  #tail(): string {
    return markup(this.grammar, this.format.tails[0] ?? "")
  }

  #furtherCalls(): string {
    const { grammar, format } = this
    const more =
      this.parallel && format.separator !== undefined
        ? `(${markup(grammar, format.separator)} ${this.#call(format.heads)})*`
        : ""
    return `${more} ${markup(grammar, format.section?.close ?? "")} ${grammar.space}`
  }

  #argumentsOf(scope: string, schema: JsonObject, relax: (keyword: string) => void): string {
    const style = this.format.arguments
    const converter = (notation: Notation): SchemaGrammar =>
      new SchemaGrammar(this.grammar, notation, { scope, schema }, relax)
    const values = converter(style.style === "marked" ? rawNotation(style.quote, style.quote) : JSON_NOTATION)
    const shapes = values
      .shapes({ allOf: [schema, { type: "object" }] })
      .filter(({ type }) => type === "object")
    if (style.style !== "tagged") return oneOf(shapes.map((shape) => values.shape(shape, true)))
    const strings = converter(rawNotation("", style.close.trimEnd(), style.close.trim()))
    return oneOf(shapes.map((shape) => this.#tagged(shape, style, values, strings)))
  }

  #tagged(shape: Shape, style: Tagged, values: SchemaGrammar, strings: SchemaGrammar): string {
    const { grammar } = this
    const member = (key: string | undefined, schema: unknown): string => {
      const alternatives = values.shapes(schema).map((value) => {
        const isString = value.type === "string"
        const type = style.types === "is-string" ? String(isString) : value.type.replace("integer", "number")
        const [before = "", after = ""] = fill(style.open, { TYPE: type }).split("$KEY")
        const pad = /\s*$/.exec(after)?.[0] ?? ""
        const name = key === undefined ? "[a-zA-Z0-9_.-]{1,100}" : literal(key)
        const open = `${markup(grammar, before)} ${name} ${markup(grammar, after.trimEnd())} ${literal(pad)}`
        return `${open} ${isString ? strings.shape(value) : `${values.shape(value)} ${literal(style.close.trimEnd())}`}`
      })
      return grammar.rule(`${oneOf(alternatives)} ${grammar.space}`)
    }
    const members = propertiesOf(shape).map(({ key, schema, required }) => ({
      rule: member(key, schema),
      required,
    }))
    const { additionalProperties: others = !shape.properties } = shape
    if (members.length === 0 && others !== false) return `${member(undefined, others)}*`
    return membersRule(grammar, members, "", true) || '""'
  }
}
