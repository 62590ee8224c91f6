import type { ArgumentStyle, TaggedStyle } from "../../output/formats.js"
import { fill } from "../../output/pattern.js"
import type { GrammarBuilder } from "./builder.js"
import { ElementGrammar } from "./element-grammar.js"
import type { Shape } from "./flatten.js"
import { ANY_KEY, looseMembers } from "./loose-members.js"
import { markup } from "./markup.js"
import { JSON_NOTATION, PYTHON_NOTATION, rawNotation, TAGGED_NOTATION } from "./notations.js"
import type { SchemaWriter } from "./schema-compiler.js"
import { SchemaGrammar, type SchemaSource } from "./schema-grammar.js"
import { literal, oneOf } from "./syntax.js"

function objectShapes(values: SchemaGrammar, { schema }: SchemaSource): Shape[] {
  return values.shapes({ allOf: [schema, { type: "object" }] }).filter(({ type }) => type === "object")
}

function taggedArguments(grammar: GrammarBuilder, source: SchemaSource, style: TaggedStyle): string {
  const values = new SchemaGrammar(grammar, TAGGED_NOTATION, source)
  const strings = new SchemaGrammar(
    grammar,
    rawNotation("", style.close.trimEnd(), style.close.trim()),
    source,
  )

  function member(key: string | undefined, schema: unknown): string {
    const alternatives = values.shapes(schema).map((value) => {
      const isString = value.type === "string"
      const type = style.types === "is-string" ? String(isString) : value.type.replace("integer", "number")
      const [before = "", after = ""] = fill(style.open, { TYPE: type }).split("$KEY")
      const pad = /\s*$/.exec(after)?.[0] ?? ""
      const name = key === undefined ? ANY_KEY : literal(key)
      const open = `${markup(grammar, before)} ${name} ${markup(grammar, after.trimEnd())} ${literal(pad)}`
      return `${open} ${isString ? strings.shape(value) : `${values.shape(value)} ${literal(style.close.trimEnd())}`}`
    })
    return grammar.rule(`${oneOf(alternatives)} ${grammar.space}`)
  }

  return oneOf(objectShapes(values, source).map((shape) => looseMembers(grammar, shape, member)))
}

function keywordArguments(grammar: GrammarBuilder, source: SchemaSource): string {
  const values = new SchemaGrammar(grammar, PYTHON_NOTATION, source)
  const member = (key: string | undefined, schema: unknown): string =>
    grammar.rule(`${key === undefined ? ANY_KEY : literal(key)} "=" ${values.value(schema)}`)
  const lists = objectShapes(values, source).map((shape) =>
    looseMembers(grammar, shape, member, `"," ${grammar.space}`),
  )
  return `"(" ${oneOf(lists)} ")"`
}

function write(grammar: GrammarBuilder, source: SchemaSource, style: ArgumentStyle): string {
  if (style.style === "tagged") return taggedArguments(grammar, source, style)
  if (style.style === "python") return keywordArguments(grammar, source)
  const notation = style.style === "marked" ? rawNotation(style.quote, style.quote) : JSON_NOTATION
  const values = new SchemaGrammar(grammar, notation, source)
  const shapes = objectShapes(values, source)
  if (style.style !== "elements") return oneOf(shapes.map((shape) => values.shape(shape, true)))
  const elements = new ElementGrammar(grammar, style.prefix, source)
  return oneOf(shapes.map((shape) => elements.members(shape)))
}

/** Writes the rules for a tool's arguments, in the style of one model family. */
export function argumentsWriter(style: ArgumentStyle): SchemaWriter {
  return { key: JSON.stringify(style), write: (grammar, source) => write(grammar, source, style) }
}
