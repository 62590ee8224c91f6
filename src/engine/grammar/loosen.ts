import { asList, isObject, type JsonObject } from "../../../adapters/util/json.js"
import { stringifyJson } from "../../../adapters/util/json-numbers.js"
import type { Relax, Shape } from "./flatten.js"

/** A longer list may start with more different characters than llama.cpp can follow cheaply. */
const MAX_ENUM = 200

/** The union of these schemas. Duplicates are removed, so that a recursive schema yields few distinct unions. */
function unionOf(schemas: readonly unknown[]): JsonObject {
  const distinct = new Map(schemas.map((schema) => [stringifyJson(schema), schema]))
  return { anyOf: [...distinct.values()] }
}

function joinObjects(shapes: readonly Shape[]): JsonObject {
  if (!shapes.every(({ properties }) => isObject(properties))) return {}
  const members = new Map<string, unknown[]>()
  for (const [key, schema] of shapes.flatMap(({ properties }) => Object.entries(properties as JsonObject))) {
    if (!members.get(key)?.push(schema)) members.set(key, [schema])
  }
  const [required = [], ...others] = shapes.map((shape) => new Set(asList(shape.required)))
  return {
    properties: Object.fromEntries([...members].map(([key, schemas]) => [key, unionOf(schemas)])),
    required: [...required].filter((key) => others.every((other) => other.has(key))),
  }
}

function joinArrays(shapes: readonly Shape[]): JsonObject {
  return {
    items: unionOf(shapes.flatMap(({ items = true, prefixItems }) => [items, ...asList(prefixItems)].flat())),
  }
}

function join(type: string, shapes: readonly Shape[], relax: Relax): Shape {
  if (shapes.every((shape) => Array.isArray(shape.enum)))
    return { type, enum: shapes.flatMap((shape) => shape.enum) }
  relax("anyOf")
  return { ...(type === "object" ? joinObjects(shapes) : type === "array" ? joinArrays(shapes) : {}), type }
}

/**
 * For a schema that is too costly as it stands: one shape of each type, so that the first character of a value
 * says which it is. Objects of several shapes become one with all their members, and a long enum is dropped.
 */
export function loosen(shapes: readonly Shape[], relax: Relax): Shape[] {
  return [...new Set(shapes.map(({ type }) => type))].map((type) => {
    const alike = shapes.filter((shape) => shape.type === type)
    const shape = (alike.length === 1 && alike[0]) || join(type, alike, relax)
    if (asList(shape.enum).length <= MAX_ENUM) return shape
    relax("enum")
    return { type }
  })
}
