import { isObject, type JsonObject } from "../../util/json.js"

const ONE_SCHEMA = ["items", "additionalProperties", "not"]
const SCHEMA_LISTS = ["anyOf", "oneOf", "allOf", "prefixItems"]
const SCHEMA_MAPS = ["properties", "$defs", "definitions"]
/** Protocol buffers write these 64-bit counts as strings. */
const COUNTS = /^(min|max)(Items|Length|Properties)$/

/**
 * Converts Gemini's schema dialect to JSON Schema. The dialect has upper-case types, `nullable`, and
 * sometimes snake_case keys.
 */
export function toJsonSchema(schema: JsonObject): JsonObject {
  const convert = (value: unknown): unknown => (isObject(value) ? toJsonSchema(value) : value)
  const entries = Object.entries(schema).flatMap(([given, value]): [string, unknown][] => {
    const key = given.replace(
      /^(any|min|max|additional|property)_([a-z])/,
      (_, word, letter) => word + letter.toUpperCase(),
    )
    if (
      key === "nullable" ||
      key === "propertyOrdering" ||
      (value === null && key !== "const" && key !== "default")
    )
      return []
    if (key === "type" && typeof value === "string") {
      const type = value.toLowerCase()
      return type === "type_unspecified" ? [] : [[key, schema.nullable ? [type, "null"] : type]]
    }
    if (ONE_SCHEMA.includes(key)) return [[key, convert(value)]]
    if (SCHEMA_LISTS.includes(key) && Array.isArray(value)) return [[key, value.map(convert)]]
    if (SCHEMA_MAPS.includes(key) && isObject(value)) {
      return [
        [key, Object.fromEntries(Object.entries(value).map(([name, member]) => [name, convert(member)]))],
      ]
    }
    return [[key, COUNTS.test(key) ? Number(value) : value]]
  })
  return Object.fromEntries(entries)
}
