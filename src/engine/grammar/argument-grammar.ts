import type { ArgumentStyle, TaggedStyle } from "../../output/formats.js"
import { fill } from "../../output/pattern.js"
import type { GrammarBuilder } from "./builder.js"
import type { Shape } from "./flatten.js"
import { markup } from "./markup.js"
import { membersRule } from "./members.js"
import { JSON_NOTATION, rawNotation } from "./notations.js"
import type { SchemaWriter } from "./schema-compiler.js"
import { propertiesOf, SchemaGrammar, type SchemaSource } from "./schema-grammar.js"
import { literal, oneOf } from "./syntax.js"

function objectShapes(values: SchemaGrammar, { schema }: SchemaSource): Shape[] {
  return values.shapes({ allOf: [schema, { type: "object" }] }).filter(({ type }) => type === "object")
}

function taggedArguments(grammar: GrammarBuilder, source: SchemaSource, style: TaggedStyle): string {
  const values = new SchemaGrammar(grammar, JSON_NOTATION, source)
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
      const name = key === undefined ? "[a-zA-Z0-9_.-]{1,100}" : literal(key)
      const open = `${markup(grammar, before)} ${name} ${markup(grammar, after.trimEnd())} ${literal(pad)}`
      return `${open} ${isString ? strings.shape(value) : `${values.shape(value)} ${literal(style.close.trimEnd())}`}`
    })
    return grammar.rule(`${oneOf(alternatives)} ${grammar.space}`)
  }

  function members(shape: Shape): string {
    const declared = propertiesOf(shape).map(({ key, schema, required }) => ({
      rule: member(key, schema),
      required,
    }))
    const { additionalProperties: others = !shape.properties } = shape
    if (declared.length === 0 && others !== false) return `${member(undefined, others)}*`
    return membersRule(grammar, declared, "", true) || '""'
  }

  return oneOf(objectShapes(values, source).map(members))
}

/** Writes the rules for a tool's arguments, in the style of one model family. */
export function argumentsWriter(style: ArgumentStyle): SchemaWriter {
  return {
    key: JSON.stringify(style),
    write(grammar, source) {
      if (style.style === "tagged") return taggedArguments(grammar, source, style)
      const notation = style.style === "marked" ? rawNotation(style.quote, style.quote) : JSON_NOTATION
      const values = new SchemaGrammar(grammar, notation, source)
      return oneOf(objectShapes(values, source).map((shape) => values.shape(shape, true)))
    },
  }
}
