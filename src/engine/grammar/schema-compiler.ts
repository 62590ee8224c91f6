import { LRUCache } from "lru-cache"
import type { JsonObject } from "../../../adapters/util/json.js"
import { stringifyJson } from "../../../adapters/util/json-numbers.js"
import { Budget, TooCostly } from "./budget.js"
import { GrammarBuilder } from "./builder.js"
import { compileFragment, type Fragment } from "./gbnf/compile.js"
import type { SchemaSource } from "./schema-grammar.js"

/** Writes the rules for a schema, and returns GBNF that uses them. `key` identifies the writer in the cache. */
export interface SchemaWriter {
  key: string
  write(grammar: GrammarBuilder, source: SchemaSource): string
}

export interface CompiledSchema {
  fragment: Fragment
  /** The keywords that it does not enforce. `schema` stands for all of them. */
  relaxed: readonly string[]
  /** What it cost to build, in a budget's steps. */
  steps: number
}

/** The budget for all of a request's schemas together. Schemas past it are not enforced. */
const REQUEST_STEPS = 4_000_000

/** Compiled schemas are cached, because an agent sends the same tools with every turn. */
const compiled = new LRUCache<string, CompiledSchema>({
  maxSize: 16 * 1024 * 1024,
  sizeCalculation: ({ fragment }, key) => fragment.rules.length + key.length,
})

function compileWith(writer: SchemaWriter, schema: JsonObject, loose: boolean, budget: Budget) {
  const relaxed = new Set<string>()
  const grammar = new GrammarBuilder(budget)
  const root = writer.write(grammar, { schema, loose, relax: (keyword) => relaxed.add(keyword) })
  return { fragment: compileFragment(grammar.toString(root), budget), relaxed: [...relaxed] }
}

/** Tries the schema as it is, then loosened, and at last allows any value. */
function compileOrRelax(writer: SchemaWriter, schema: JsonObject): CompiledSchema {
  let steps = 0
  for (const loose of [false, true]) {
    const budget = new Budget()
    try {
      return { ...compileWith(writer, schema, loose, budget), steps: steps + budget.spent }
    } catch (error) {
      if (!(error instanceof TooCostly)) throw error
      steps += Math.min(budget.spent, budget.limit)
    }
  }
  return { ...unenforced(writer, schema), steps }
}

function compileOnce(writer: SchemaWriter, schema: JsonObject): CompiledSchema {
  const key = `${writer.key} ${stringifyJson(schema)}`
  const result = compiled.get(key) ?? compileOrRelax(writer, schema)
  compiled.set(key, result)
  return result
}

/** Any value of the schema's type, if that is an object, or else any value. */
function unenforced(writer: SchemaWriter, { type }: JsonObject): CompiledSchema {
  return { ...compileOnce(writer, type === "object" ? { type } : {}), relaxed: ["schema"] }
}

/** Compiles one request's schemas, each into a fragment that llama.cpp can follow cheaply. */
export class SchemaCompiler {
  #steps = 0
  readonly #counted = new Set<CompiledSchema>()

  compile(writer: SchemaWriter, schema: JsonObject): CompiledSchema {
    const result = this.#steps < REQUEST_STEPS ? compileOnce(writer, schema) : unenforced(writer, schema)
    // A schema counts even if it was cached, so that the outcome does not depend on earlier requests.
    if (!this.#counted.has(result)) this.#steps += result.steps
    this.#counted.add(result)
    return result
  }
}
