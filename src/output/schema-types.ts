import { resolveRef } from "../../adapters/transform/schemas/walk.js"
import { asList, isObject, type JsonObject, lookup } from "../../adapters/util/json.js"
import { plainValue } from "../../adapters/util/json-numbers.js"

export function jsonTypeOf(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof plainValue(value)
}

/** Some schemas and all that they are made of, through `$ref`, `anyOf`, `oneOf` and `allOf`. */
function branchesOf(schemas: readonly unknown[], root: JsonObject): JsonObject[] {
  const found = new Set(schemas.filter(isObject))
  for (const { $ref, anyOf, oneOf, allOf } of found) {
    const target = typeof $ref === "string" ? resolveRef($ref, root) : undefined
    for (const branch of [target, anyOf, oneOf, allOf].flat()) if (isObject(branch)) found.add(branch)
  }
  return [...found]
}

/** What a tool's schema says about one place in its arguments, for notations that do not show a value's type. */
export class SchemaView {
  readonly #branches: JsonObject[]

  constructor(
    private readonly root: JsonObject,
    schemas: readonly unknown[] = [root],
  ) {
    this.#branches = branchesOf(schemas, root)
  }

  get isDeclared(): boolean {
    return this.#branches.length > 0
  }

  /** The JSON types that the value may have. Empty if the schema does not say. */
  get types(): Set<string> {
    const names = this.#branches.flatMap((schema) => {
      const values = "const" in schema ? [schema.const] : asList(schema.enum)
      return [
        ...asList(schema.type).map(String),
        ...values.map(jsonTypeOf),
        ...(schema.nullable ? ["null"] : []),
      ]
    })
    return new Set(names.map((name) => name.toLowerCase().replace("integer", "number")))
  }

  member(key: string): SchemaView {
    const schemas = this.#branches.map(({ properties }) => isObject(properties) && lookup(properties, key))
    return new SchemaView(this.root, schemas)
  }

  get item(): SchemaView {
    return new SchemaView(
      this.root,
      this.#branches.flatMap(({ items, prefixItems }) => [items, prefixItems].flat()),
    )
  }
}
