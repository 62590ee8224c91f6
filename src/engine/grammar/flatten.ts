import { resolveRef } from "../../../adapters/transform/schemas/walk.js"
import { asList, isObject, type JsonObject, omit } from "../../../adapters/util/json.js"
import { plainValue, stringifyJson } from "../../../adapters/util/json-numbers.js"
import { jsonTypeOf } from "../../output/schema-types.js"
import { type Budget, TooCostly } from "./budget.js"
import { mergeSchemas } from "./merge-schemas.js"

/** Called with each keyword that cannot be enforced. */
export type Relax = (keyword: string) => void

/** A schema of one type, with no `$ref` or combinator left at its top. */
export type Shape = JsonObject & { type: string }

const MAX_COMPARED = 256
const MAX_DEPTH = 500
/** What merging two small schemas costs, in a budget's steps. */
const MERGE_STEPS = 20
const ALL_TYPES = ["object", "array", "string", "number", "boolean", "null"]

/** The keywords that imply a type where none is given. */
const TYPE_HINTS: Record<string, string[]> = {
  object: ["properties", "required", "additionalProperties"],
  array: ["items", "prefixItems", "minItems", "maxItems"],
  string: ["pattern", "format", "minLength", "maxLength"],
  number: ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"],
}

function byType(schema: JsonObject): Shape[] {
  const values = "const" in schema ? [schema.const] : Array.isArray(schema.enum) ? schema.enum : undefined
  const hinted = ALL_TYPES.filter((type) => !values && TYPE_HINTS[type]?.some((keyword) => keyword in schema))
  const declared = asList(schema.type).map((type) => String(type).toLowerCase())
  const types = schema.type === undefined ? (hinted.length > 0 ? hinted : ALL_TYPES) : declared
  return [...new Set(schema.nullable ? [...types, "null"] : types)].flatMap((type) => {
    const fitting = values?.filter(
      (value) => jsonTypeOf(value) === type || (type === "integer" && Number.isInteger(plainValue(value))),
    )
    return fitting?.length === 0 ? [] : [{ ...schema, type, enum: fitting }]
  })
}

/** Whether no value can fit both, as far as their types and constants show. */
function disjoint(a: Shape, b: Shape): boolean {
  const shareNoValue = (x: unknown, y: unknown): boolean => {
    const [left, right] = [x, y].map((schema) =>
      isObject(schema) ? asList(schema.const ?? schema.enum).map(plainValue) : [],
    )
    const values = new Set(right)
    return Boolean(left?.length && values.size && !left.some((value) => values.has(value)))
  }
  if (a.type.replace("integer", "number") !== b.type.replace("integer", "number") || shareNoValue(a, b))
    return true
  const [mine, theirs] = [a.properties, b.properties]
  return (
    isObject(mine) &&
    isObject(theirs) &&
    asList(a.required).some((key) => shareNoValue(mine[String(key)], theirs[String(key)]))
  )
}

/** The number of entries that a merge with this schema may have to visit. */
function sizeOf(schema: JsonObject): number {
  const keys = Object.keys(schema).length + Object.keys(schema.properties ?? {}).length
  return keys + asList(schema.enum).length + asList(schema.required).length
}

/** Whether a value may fit two of the branches. A long list is not compared pair by pair. */
function mayOverlap(branches: readonly Shape[][]): boolean {
  const shapes = branches.flat()
  if (shapes.every((shape) => Array.isArray(shape.enum))) {
    const values = shapes.flatMap((shape) => asList(shape.enum).map((value) => stringifyJson(value)))
    return new Set(values).size < values.length
  }
  if (shapes.length > MAX_COMPARED) return true
  return branches.some((branch, at) => {
    const earlier = branches.slice(0, at).flat()
    return branch.some((shape) => earlier.some((other) => !disjoint(shape, other)))
  })
}

/** Flattens the top level of a schema into a list of shapes, of which a value must fit one. */
export function shapesOf(schema: unknown, root: JsonObject, relax: Relax, budget: Budget): Shape[] {
  function expand(current: JsonObject, pending: unknown[], followed: string[], depth: number): Shape[] {
    if (depth > MAX_DEPTH) throw new TooCostly("it combines too many schemas")
    budget.spend(MERGE_STEPS + pending.length + sizeOf(current))
    if (pending.length === 0) {
      const keyword = ["anyOf", "oneOf"].find((name) => Array.isArray(current[name]))
      if (!keyword) return byType(current)
      const shared = omit(current, [keyword])
      const branches = asList(current[keyword]).map((branch) => expand(shared, [branch], followed, depth + 1))
      if (keyword === "oneOf" && mayOverlap(branches)) relax(keyword)
      return branches.flat()
    }
    const [next, ...later] = pending
    if (next === false) return []
    if (!isObject(next)) return expand(current, later, followed, depth + 1)
    const { $ref, allOf, ...own } = next
    const ref = typeof $ref === "string" ? $ref : undefined
    // A reference that leads back to itself before any text is written adds nothing.
    const target = ref && !followed.includes(ref) ? resolveRef(ref, root) : undefined
    if (ref && target === undefined) relax("$ref")
    const more = [...asList(target), ...asList(allOf), ...later]
    return expand(mergeSchemas(current, own, relax), more, ref ? [...followed, ref] : followed, depth + 1)
  }
  return expand({}, [schema], [], 0)
}
