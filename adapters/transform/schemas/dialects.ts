import { asList, isObject, type JsonObject, omit, pick } from "../../util/json.js"
import { stringifyJson } from "../../util/json-numbers.js"
import {
  described,
  hasType,
  isRecursive,
  nodesOf,
  optionalProperties,
  propertiesOf,
  rewriteSchema,
  type SchemaRewrite,
} from "./walk.js"

/** What the strict schemas of one request may add up to. */
export interface Complexity {
  tools: number
  optional: number
  unions: number
}

/** The part of JSON Schema that a vendor takes. Both vendors want a plain object at the root of a tool. */
export interface SchemaDialect {
  /** Adds what the vendor requires of any schema, without changing what the schema allows. */
  complete?: SchemaRewrite
  /** Whether an answer's schema is enforced even if it does not say `strict`. */
  enforcesAnswers?: boolean
  /** Whether an answer's schema must be an object too. */
  objectAnswers?: boolean
  /** Whether a strict schema cannot have this keyword. It then moves to the description. */
  refuses(keyword: string, value: unknown): boolean
  /** Whether the vendor can enforce a schema that `toStrict` has rewritten. */
  enforces(schema: JsonObject, nodes: JsonObject[]): boolean
  limits?: Complexity
}

const words = (list: string): Set<string> => new Set(list.split(/\s+/))

const UNENFORCED = words(`not if then else dependentRequired dependentSchemas patternProperties propertyNames
  minProperties maxProperties unevaluatedProperties unevaluatedItems contains minContains maxContains uniqueItems
  prefixItems`)
const BOUNDS = words(
  "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength maxItems",
)
const FORMATS = words("date-time time date duration email hostname ipv4 ipv6 uuid")
const LOOKAROUND = /\(\?<?[=!]/
const BACKREFERENCE_OR_BOUNDARY = /\\[1-9bB]/

const isTyped = (node: JsonObject): boolean =>
  ["type", "anyOf", "allOf", "$ref", "enum", "const"].some((keyword) => keyword in node)
const isClosed = (node: JsonObject): boolean =>
  !hasType(node, "object") || node.additionalProperties === false

export const DIALECTS: Record<"openai" | "anthropic", SchemaDialect> = {
  openai: {
    complete(node) {
      if (hasType(node, "array") && !node.items) return { ...node, items: {} }
      return hasType(node, "object") && !node.properties ? { ...node, properties: {} } : node
    },
    objectAnswers: true,
    refuses: (keyword, value) =>
      UNENFORCED.has(keyword) ||
      (keyword === "format" && !FORMATS.has(String(value))) ||
      (keyword === "pattern" && LOOKAROUND.test(String(value))),
    enforces: (_, nodes) =>
      nodes.every((node) => isTyped(node) && isClosed(node) && !node.allOf && !optionalProperties(node)[0]),
  },
  anthropic: {
    enforcesAnswers: true,
    refuses: (keyword, value) =>
      UNENFORCED.has(keyword) ||
      BOUNDS.has(keyword) ||
      (keyword === "minItems" && Number(value) > 1) ||
      (keyword === "format" && value !== "uri" && !FORMATS.has(String(value))) ||
      (keyword === "pattern" &&
        [LOOKAROUND, BACKREFERENCE_OR_BOUNDARY].some((one) => one.test(String(value)))),
    enforces: (schema, nodes) =>
      nodes.every(
        (node) =>
          isTyped(node) &&
          isClosed(node) &&
          !(node.anyOf && node.type) &&
          !asList(node.enum).some((value) => isObject(value) || Array.isArray(value)),
      ) && !isRecursive(schema),
    limits: { tools: 20, optional: 24, unions: 16 },
  },
}

export interface StrictSchema {
  schema: JsonObject
  /** A constraint of the client's schema is no longer enforced. */
  relaxed: boolean
  complexity: Omit<Complexity, "tools">
}

/** The nearest schema that the vendor can enforce, if there is one. */
export function toStrict(given: JsonObject, dialect: SchemaDialect): StrictSchema | undefined {
  let relaxed = false
  const schema = rewriteSchema(given, (original) => {
    let node = original
    const refused = Object.keys(node).filter((keyword) => dialect.refuses(keyword, node[keyword]))
    if (refused.length > 0) node = described(omit(node, refused), stringifyJson(pick(node, refused)))
    if (node.oneOf) node = { ...omit(node, ["oneOf"]), anyOf: node.oneOf }
    relaxed ||= node !== original || Boolean(node.additionalProperties)
    // An object that lists no properties is a map. Closing it would leave the model only `{}` to write.
    const closable = hasType(node, "object") && Object.keys(propertiesOf(node)).length > 0
    const empty =
      original === given && hasType(node, "object") && node.properties && !node.additionalProperties
    return (closable || empty) && !isClosed(node) ? { ...node, additionalProperties: false } : node
  })
  const nodes = nodesOf(schema)
  if (!dialect.enforces(schema, nodes)) return undefined
  const optional = nodes.reduce((sum, node) => sum + optionalProperties(node).length, 0)
  const unions = nodes.filter(({ anyOf, type }) => anyOf || asList(type).length > 1).length
  return { schema, relaxed, complexity: { optional, unions } }
}
