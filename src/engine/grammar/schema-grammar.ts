import { asList, isObject, type JsonObject, lookup } from "../../../adapters/util/json.js"
import { plainValue, stringifyJson } from "../../../adapters/util/json-numbers.js"
import type { GrammarBuilder } from "./builder.js"
import { ANY_CHAR } from "./char-sets.js"
import { type Relax, type Shape, shapesOf } from "./flatten.js"
import { loosen } from "./loosen.js"
import { type Member, membersRule } from "./members.js"
import type { Notation } from "./notations.js"
import { type NumberBounds, numbersWithin } from "./numbers.js"
import { regexToGbnf } from "./regex.js"
import { STRING_FORMATS } from "./string-formats.js"
import { literal, MAX_REPEAT, oneOf, repeat } from "./syntax.js"

/** The keywords that are never enforced. Most cannot be, by a context-free grammar. */
const UNENFORCED = [
  ...["not", "if", "multipleOf", "uniqueItems", "contains", "patternProperties", "propertyNames"],
  ...["minProperties", "maxProperties", "dependencies", "dependentRequired", "dependentSchemas"],
]
const BOUNDS = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"] as const
export const DEPTH_LIMIT = 64

export interface Property {
  key: string
  schema: unknown
  required: boolean
}

export function declaredProperties({ properties, required, additionalProperties }: JsonObject): Property[] {
  const declared = isObject(properties) ? properties : {}
  const needed = new Set(asList(required).filter((key) => typeof key === "string"))
  return [...new Set([...Object.keys(declared), ...needed])]
    .map((key) => ({
      key,
      schema: lookup(declared, key) ?? (additionalProperties || true),
      required: needed.has(key),
    }))
    .filter(({ schema }) => schema !== false)
}

export interface SchemaSource {
  /** The whole schema, which its references point into. */
  schema: JsonObject
  /** Whether to give up the keywords that can make a grammar costly (see loosen.ts). */
  loose: boolean
  relax: Relax
}

/** Turns one JSON Schema into rules. A keyword that it cannot enforce is ignored, and passed to `relax`. */
export class SchemaGrammar {
  #depth = 0

  constructor(
    private readonly grammar: GrammarBuilder,
    private readonly notation: Notation,
    private readonly source: SchemaSource,
  ) {}

  shapes(schema: unknown): Shape[] {
    const { schema: root, loose, relax } = this.source
    const shapes = shapesOf(schema, root, relax, this.grammar.budget)
    if (shapes.length > 0) return loose ? loosen(shapes, relax) : shapes
    // No value is valid. An empty grammar would leave the model no token to write, so any value is allowed.
    relax("type")
    return this.shapes(true)
  }

  value(schema: unknown = true): string {
    const tooDeep = this.#depth > DEPTH_LIMIT
    if (tooDeep) this.source.relax("depth")
    const known = tooDeep ? true : schema
    return this.grammar.named(`value ${this.notation.name} ${stringifyJson(known)}`, () => {
      this.#depth++
      const body = oneOf(this.shapes(known).map((shape) => this.shape(shape)))
      this.#depth--
      return body
    })
  }

  shape(shape: Shape, anyOrder = false): string {
    if (Array.isArray(shape.enum)) return this.#enum(shape.enum)
    this.relaxUnenforced(shape)
    switch (shape.type) {
      case "object":
        return this.#object(shape, anyOrder)
      case "array":
        return this.#array(shape)
      case "string":
        return this.#string(shape)
      case "integer":
      case "number":
        return this.#number(shape)
      case "boolean":
        return this.#enum([true, false])
      case "null":
        return this.#enum([null])
      default:
        this.source.relax("type")
        return this.value()
    }
  }

  relaxUnenforced(shape: Shape): void {
    for (const keyword of UNENFORCED) if (shape[keyword]) this.source.relax(keyword)
  }

  #enum(values: readonly unknown[]): string {
    const texts = values.flatMap((value) => [
      this.#write(value),
      ...(this.notation.otherSpellings?.(value) ?? []),
    ])
    this.grammar.budget.spend(texts.reduce((sum, { length }) => sum + length, 0))
    return oneOf(texts.map(literal))
  }

  #write(value: unknown): string {
    if (typeof value === "string") return this.notation.string(value)
    if (Array.isArray(value)) return `[${value.map((item) => this.#write(item))}]`
    if (!isObject(value)) return stringifyJson(value)
    return `{${Object.entries(value).map(([key, member]) => `${this.notation.key(key)}:${this.#write(member)}`)}}`
  }

  #object(shape: Shape, anyOrder: boolean): string {
    const { grammar, notation } = this
    const { space } = grammar
    const comma = `"," ${space}`
    const members = declaredProperties(shape).map(
      ({ key, schema, required }): Member => ({
        rule: grammar.rule(`${literal(`${notation.key(key)}:`)} " "? ${this.value(schema)}`),
        required,
      }),
    )
    const { additionalProperties: others = !shape.properties } = shape
    if (members.length > 0 || others === false) {
      return `"{" ${space} ${membersRule(grammar, members, comma, anyOrder)} ${space} "}"`
    }
    const member = grammar.rule(`${notation.anyKey(grammar)} ":" " "? ${this.value(others)}`)
    return `"{" ${space} (${member} (${comma} ${member})* ${space})? "}"`
  }

  #array(shape: Shape): string {
    const { space } = this.grammar
    const tuple = Array.isArray(shape.items) ? shape.items : shape.prefixItems
    const others = (Array.isArray(shape.items) ? shape.additionalItems : shape.items) ?? !tuple
    const [min, max] = this.counts(shape, "minItems", "maxItems")
    const lead = asList(tuple).slice(0, max)
    if (max === 0 || (lead.length === 0 && others === false)) return '"[]"'
    const items = lead.length > 0 ? lead.map((schema) => this.value(schema)) : [this.value(others)]
    const open = others !== false || min > items.length
    const more = open
      ? repeat(
          `"," ${space} ${this.value(others || true)}`,
          Math.max(0, min - items.length),
          max && max - items.length,
        )
      : ""
    return `"[" ${space} (${items.join(` "," ${space} `)} ${more} ${space})${min > 0 ? "" : "?"} "]"`
  }

  #string(shape: Shape): string {
    const { notation } = this
    const { pattern, format } = shape
    const source = typeof pattern === "string" ? pattern : lookup(STRING_FORMATS, String(format))
    const matched = source === undefined ? undefined : regexToGbnf(source, notation.char, this.grammar.budget)
    if (format !== undefined && (!matched || source === pattern)) this.source.relax("format")
    if (pattern !== undefined && !matched) this.source.relax("pattern")
    const [min, max] = this.counts(shape, "minLength", "maxLength")
    const char = matched ? undefined : notation.char(ANY_CHAR)
    if ((min > 0 || max !== undefined) && char)
      return notation.quoted(repeat(this.grammar.rule(char), min, max))
    if (min > 0) this.source.relax("minLength")
    if (max !== undefined) this.source.relax("maxLength")
    return matched ? notation.quoted(matched) : notation.anyString(this.grammar)
  }

  #number(shape: Shape): string {
    const integer = shape.type === "integer"
    const bounds: NumberBounds = {}
    for (const keyword of BOUNDS) {
      const bound = plainValue(shape[keyword])
      if (typeof bound === "number") bounds[keyword] = bound
    }
    // OpenAPI 3.0 and early drafts say this with a flag beside the bound.
    if (shape.exclusiveMinimum === true) bounds.exclusiveMinimum = bounds.minimum
    if (shape.exclusiveMaximum === true) bounds.exclusiveMaximum = bounds.maximum
    const [bounded] = Object.keys(bounds)
    const within = bounded && numbersWithin(bounds, integer)
    if (within) return within
    if (bounded) this.source.relax(bounded)
    return `"-"? ("0" | [1-9] [0-9]{0,18})${integer ? "" : ' ("." [0-9]{1,17})? ([eE] [-+]? [0-9]{1,2})?'}`
  }

  /** A pair of limits on a length. One that cannot be enforced is relaxed. */
  counts(shape: Shape, least: string, most: string): [min: number, max: number | undefined] {
    const read = (keyword: string): number | undefined => {
      const count = shape[keyword] == null ? undefined : Number(shape[keyword])
      if (count === undefined || (Number.isInteger(count) && count >= 0 && count <= MAX_REPEAT)) return count
      this.source.relax(keyword)
      return undefined
    }
    const [min = 0, max] = [read(least), read(most)]
    if (max === undefined || min <= max) return [min, max]
    this.source.relax(most)
    return [min, undefined]
  }
}
