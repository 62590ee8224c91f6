import { asList } from "../../../adapters/util/json.js"
import { stringifyJson } from "../../../adapters/util/json-numbers.js"
import { writeElements } from "../prompt/write-calls.js"
import type { GrammarBuilder } from "./builder.js"
import type { Shape } from "./flatten.js"
import { ANY_KEY, looseMembers } from "./loose-members.js"
import { JSON_NOTATION, rawNotation } from "./notations.js"
import { DEPTH_LIMIT, SchemaGrammar, type SchemaSource } from "./schema-grammar.js"
import { literal, oneOf, repeat } from "./syntax.js"

/** Rules for arguments that are written as nested XML elements, each of whose tags has a prefix. */
export class ElementGrammar {
  readonly #scalars: SchemaGrammar
  readonly #strings: SchemaGrammar
  #depth = 0

  constructor(
    private readonly grammar: GrammarBuilder,
    private readonly prefix: string,
    private readonly source: SchemaSource,
  ) {
    this.#scalars = new SchemaGrammar(grammar, JSON_NOTATION, source)
    this.#strings = new SchemaGrammar(grammar, rawNotation("", prefix), source)
  }

  members(shape: Shape): string {
    return looseMembers(this.grammar, shape, (key, schema) => this.#element(key, schema))
  }

  #element(key: string | undefined, schema: unknown): string {
    const name = key === undefined ? ANY_KEY : literal(key)
    return this.grammar.rule(
      `${literal(`${this.prefix}<`)} ${name} ">" ${this.#content(schema)} "</" ${name} ">"`,
    )
  }

  /** An element's content, with the prefix of its closing tag, since only that shows where a string ends. */
  #content(schema: unknown): string {
    const tooDeep = this.#depth > DEPTH_LIMIT
    if (tooDeep) this.source.relax("depth")
    const known = tooDeep ? true : schema
    return this.grammar.named(`content ${stringifyJson(known)}`, () => {
      this.#depth++
      const alternatives = this.#scalars.shapes(known).map((shape) => this.#shape(shape))
      this.#depth--
      return oneOf(alternatives)
    })
  }

  #shape(shape: Shape): string {
    return shape.type === "string"
      ? this.#strings.shape(shape)
      : `${this.#unquoted(shape)} ${literal(this.prefix)}`
  }

  #unquoted(shape: Shape): string {
    if (shape.type !== "object" && shape.type !== "array") return this.#scalars.shape(shape)
    if (shape.enum)
      return oneOf(asList(shape.enum).map((value) => literal(writeElements(value, this.prefix))))
    this.#scalars.relaxUnenforced(shape)
    if (shape.type === "object") return this.members(shape)
    const isTuple = Array.isArray(shape.items) || shape.prefixItems !== undefined
    if (isTuple) this.source.relax("prefixItems")
    const item = this.#element("item", isTuple ? true : (shape.items ?? true))
    return repeat(item, ...this.#scalars.counts(shape, "minItems", "maxItems"))
  }
}
