import { asList, isObject, type JsonObject, lookup } from "../../adapters/util/json.js"

/** What a local `$ref` points at. */
export function resolveRef(ref: string, root: JsonObject): unknown {
  if (!ref.startsWith("#")) return undefined
  const keys = ref.split("/").slice(1)
  return keys.reduce<unknown>((at, escaped) => {
    const key = escaped.replace(/%[\da-f]{2}/gi, (code) =>
      String.fromCharCode(Number.parseInt(code.slice(1), 16)),
    )
    return typeof at === "object" && at
      ? lookup(at as JsonObject, key.replaceAll("~1", "/").replaceAll("~0", "~"))
      : undefined
  }, root)
}

export function jsonTypeOf(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value
}

/** A schema and all that it is made of, through `$ref`, `anyOf`, `oneOf` and `allOf`. */
function branchesOf(schema: unknown, root: JsonObject): JsonObject[] {
  const found = new Set([schema].filter(isObject))
  for (const { $ref, anyOf, oneOf, allOf } of found) {
    const target = typeof $ref === "string" ? resolveRef($ref, root) : undefined
    for (const branch of [target, anyOf, oneOf, allOf].flat()) if (isObject(branch)) found.add(branch)
  }
  return [...found]
}

/** The JSON types that a tool's argument may have. Empty if its schema does not say. */
export function argumentTypes(parameters: JsonObject, key: string): Set<string> {
  const schemas = branchesOf(parameters, parameters).flatMap(({ properties }) =>
    isObject(properties) ? branchesOf(lookup(properties, key), parameters) : [],
  )
  const names = schemas.flatMap((schema) => {
    const values = "const" in schema ? [schema.const] : asList(schema.enum)
    return [
      ...asList(schema.type).map(String),
      ...values.map(jsonTypeOf),
      ...(schema.nullable ? ["null"] : []),
    ]
  })
  return new Set(names.map((name) => name.toLowerCase().replace("integer", "number")))
}
