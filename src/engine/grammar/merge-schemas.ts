import { asList, isObject, type JsonObject } from "../../../adapters/util/json.js"
import { stringifySpelling } from "../../../adapters/util/json-numbers.js"

type Merge = (a: unknown, b: unknown) => unknown

const larger: Merge = (a, b) => Math.max(Number(a), Number(b))
const smaller: Merge = (a, b) => Math.min(Number(a), Number(b))
const both: Merge = (a, b) => ({ allOf: [a, b] })

/** Equal for equal values. To a schema, `1.0` is `1`. */
function identityOf(value: unknown): string {
  return stringifySpelling(value, (digits) => digits.replace(/\.0+$|(\.\d*[1-9])0+$/, "$1"))
}

/** For each keyword, how two values combine into one that enforces both. */
const MERGES: Record<string, Merge> = {
  minimum: larger,
  exclusiveMinimum: larger,
  minLength: larger,
  minItems: larger,
  maximum: smaller,
  exclusiveMaximum: smaller,
  maxLength: smaller,
  maxItems: smaller,
  items: both,
  additionalProperties: (a, b) => (a === false || b === false ? false : both(a, b)),
  required: (a, b) => [...new Set([...asList(a), ...asList(b)])],
  allOf: (a, b) => [...asList(a), ...asList(b)],
  enum(a, b) {
    const allowed = new Set(asList(b).map(identityOf))
    return asList(a).filter((value) => allowed.has(identityOf(value)))
  },
  type(a, b) {
    const within = (inner: unknown, outer: unknown): unknown[] =>
      asList(inner).filter(
        (type) => asList(outer).includes(type) || (type === "integer" && asList(outer).includes("number")),
      )
    return [...new Set([...within(a, b), ...within(b, a)])]
  },
  properties(a, b) {
    const merged = new Map(Object.entries(isObject(a) ? a : {}))
    for (const [key, schema] of Object.entries(isObject(b) ? b : {})) {
      merged.set(key, merged.has(key) ? both(merged.get(key), schema) : schema)
    }
    return Object.fromEntries(merged)
  },
}

/** Keywords whose values cannot be combined. */
const SINGULAR = ["pattern", "format", "const", "anyOf", "oneOf", "prefixItems"]

/** The intersection of two schemas. `onConflict` gets each keyword for which only the first's value is kept. */
export function mergeSchemas(
  first: JsonObject,
  second: JsonObject,
  onConflict: (keyword: string) => void,
): JsonObject {
  const merged = { ...second, ...first }
  for (const [keyword, merge] of Object.entries(MERGES)) {
    if (keyword in first && keyword in second) merged[keyword] = merge(first[keyword], second[keyword])
  }
  for (const keyword of SINGULAR) {
    const inBoth = keyword in first && keyword in second
    if (inBoth && identityOf(first[keyword]) !== identityOf(second[keyword])) onConflict(keyword)
  }
  return merged
}
