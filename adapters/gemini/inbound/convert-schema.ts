import { rewriteSchema } from "../../transform/schemas/walk.js"
import type { JsonObject } from "../../util/json.js"

/** Protocol buffers write these 64-bit counts as strings. */
const COUNTS = /^(min|max)(Items|Length|Properties)$/

function convertNode(node: JsonObject): JsonObject {
  const entries = Object.entries(node).flatMap(([given, value]): [string, unknown][] => {
    const key = given.replace(
      /^(any|min|max|additional|property)_([a-z])/,
      (_, word, letter) => word + letter.toUpperCase(),
    )
    if (key === "nullable" || key === "propertyOrdering") return []
    if (value === null && key !== "const" && key !== "default") return []
    if (key === "type" && typeof value === "string") {
      const type = value.toLowerCase()
      return type === "type_unspecified" ? [] : [[key, node.nullable ? [type, "null"] : type]]
    }
    return [[key, COUNTS.test(key) ? Number(value) : value]]
  })
  return Object.fromEntries(entries)
}

/**
 * Converts Gemini's schema dialect to JSON Schema. The dialect has upper-case types, `nullable`, and
 * sometimes snake_case keys.
 */
export function toJsonSchema(schema: JsonObject): JsonObject {
  return rewriteSchema(schema, convertNode)
}
