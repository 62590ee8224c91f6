import { asList, isObject, type JsonObject, omit, unlessBlank } from "../../util/json.js"
import { stringifyJson } from "../../util/json-numbers.js"
import { described, propertiesOf, referredTo } from "./walk.js"

const NOT_AT_ROOT = ["anyOf", "oneOf", "allOf", "not", "enum", "const", "$ref"]
/** Bounds the recursion: a chain of `$ref`s can be far deeper than the JSON itself. */
const MOST_BRANCHES = 200

/** The parameters of one or more object schemas: each one's possible schemas, and which are always required. */
interface Merged {
  properties: [name: string, schema: unknown][]
  required: unknown[]
}

function merge(node: JsonObject, root: JsonObject, seen: Set<JsonObject>): Merged {
  if (seen.has(node) || seen.size > MOST_BRANCHES) return { properties: [], required: [] }
  seen.add(node)
  const mergeEach = (nodes: unknown[]): Merged[] =>
    nodes.filter(isObject).map((one) => merge(one, root, seen))
  const all = mergeEach([referredTo(node, root), ...asList(node.allOf)])
  const alternatives = mergeEach([...asList(node.anyOf), ...asList(node.oneOf)])
  const common = asList(alternatives[0]?.required).filter((name) =>
    alternatives.every(({ required }) => required.includes(name)),
  )
  return {
    properties: [
      ...Object.entries(propertiesOf(node)),
      ...[...all, ...alternatives].flatMap(({ properties }) => properties),
    ],
    required: [...asList(node.required), ...all.flatMap(({ required }) => required), ...common],
  }
}

/** A parameter that several branches define may be any of their schemas. */
function joinProperties(properties: Merged["properties"]): JsonObject {
  const variants = new Map<string, Map<string, unknown>>()
  for (const [name, schema] of properties)
    variants.set(name, (variants.get(name) ?? new Map()).set(stringifyJson(schema), schema))
  return Object.fromEntries(
    [...variants].map(([name, schemas]) => {
      const anyOf = [...schemas.values()]
      return [name, anyOf.length === 1 ? anyOf[0] : { anyOf }]
    }),
  )
}

function describeAlternatives(schema: JsonObject): string | undefined {
  const sets = [...asList(schema.anyOf), ...asList(schema.oneOf)]
    .filter(isObject)
    .slice(0, MOST_BRANCHES)
    .map((branch) => {
      const { required, properties } = merge(branch, schema, new Set([schema]))
      return `(${[...new Set([...required, ...properties.map(([name]) => name)])].join(", ")})`
    })
  return sets.length > 1 ? `Give one of these sets of parameters: ${sets.join(" or ")}.` : undefined
}

/** Whether making this schema a plain object lets through something that it refused. */
export function needsMerging(schema: JsonObject): boolean {
  return (schema.type ?? "object") !== "object" || NOT_AT_ROOT.some((keyword) => keyword in schema)
}

/** A tool's schema as one plain object, with the parameters of all its branches. */
export function withObjectRoot(schema: JsonObject): JsonObject {
  if (!needsMerging(schema)) return schema.type ? schema : { type: "object", ...schema }
  const { properties, required } = merge(schema, schema, new Set())
  const merged = {
    ...omit(schema, NOT_AT_ROOT),
    type: "object",
    properties: joinProperties(properties),
    required: unlessBlank([...new Set(required)]),
  }
  const note = describeAlternatives(schema)
  return note ? described(merged, note) : merged
}
