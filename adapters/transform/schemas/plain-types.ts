import { asList, isObject, type JsonObject, omit } from "../../util/json.js"
import { plainValue, stringifyJson } from "../../util/json-numbers.js"
import { withObjectRoot } from "./object-root.js"
import { described, propertiesOf, referredTo } from "./walk.js"

/** Inlining `$ref`s may add this many times the schema's length. Without a bound, nested ones grow exponentially. */
const MAX_GROWTH = 4
const MAX_NESTED_REFERENCES = 16

/** The schemas of which a value must fit one. */
function alternativesOf(node: JsonObject): JsonObject[] {
  const branches = [...asList(node.anyOf), ...asList(node.oneOf)].filter(isObject)
  return Array.isArray(node.type) ? node.type.map((type) => ({ type })) : branches
}

function typeOf(node: JsonObject): string | undefined {
  if (typeof node.type === "string" && node.type !== "null") return node.type
  if (node.properties) return "object"
  if (node.items) return "array"
  const value = plainValue(asList(node.enum)[0])
  return ["string", "number", "boolean"].includes(typeof value) ? typeof value : undefined
}

/** Rewrites the schemas of one tool. */
class Simplifier {
  /** The characters that references may still add. */
  #room: number

  constructor(private readonly root: JsonObject) {
    this.#room = MAX_GROWTH * stringifyJson(root).length
  }

  /** `enclosing` are the targets of the references that lead here. */
  simplify(schema: unknown, enclosing: readonly JsonObject[]): JsonObject {
    const node = isObject(schema) ? schema : {}
    const target = referredTo(node, this.root)
    if (target) return this.#expand(omit(node, ["$ref"]), target, enclosing)
    if (node.allOf)
      return this.simplify(Object.assign({}, ...asList(node.allOf), omit(node, ["allOf"])), enclosing)
    const alternatives = alternativesOf(node)
    if (alternatives.length > 0) return this.simplify(asFirstAlternative(node, alternatives), enclosing)
    return this.#complete("const" in node ? { ...node, enum: [node.const] } : node, enclosing)
  }

  #expand(node: JsonObject, target: JsonObject, enclosing: readonly JsonObject[]): JsonObject {
    if (this.#room < 0 || enclosing.includes(target) || enclosing.length >= MAX_NESTED_REFERENCES)
      return this.simplify({ type: target.type, ...node }, enclosing)
    this.#room -= stringifyJson(target).length
    return this.simplify({ ...target, ...node }, [...enclosing, target])
  }

  /** Fills in the keywords that a chat template expects of the node's type. */
  #complete(node: JsonObject, enclosing: readonly JsonObject[]): JsonObject {
    const type = typeOf(node)
    // Templates have no name for other types, and some fail on one that they do not know.
    if (!type)
      return described({ ...node, type: "string" }, node.type ? "It must be null." : "It may have any type.")
    const typed = { ...node, description: node.description ?? "", type }
    if (type === "array") return { ...typed, items: this.simplify(node.items, enclosing) }
    if (type !== "object") return typed
    const properties = Object.entries(propertiesOf(node)).map(([name, member]) => [
      name,
      this.simplify(member, enclosing),
    ])
    return { ...typed, properties: Object.fromEntries(properties), required: asList(node.required) }
  }
}

/** A union as its first branch that is not null. The description names the others. */
function asFirstAlternative(node: JsonObject, alternatives: readonly JsonObject[]): JsonObject {
  const [first = { type: "null" }, ...others] = alternatives.filter(({ type }) => type !== "null")
  const shared = omit(node, Array.isArray(node.type) ? ["type"] : ["anyOf", "oneOf"])
  const merged: JsonObject = { ...first, ...shared }
  if (alternatives.some(({ type }) => type === "null")) merged.nullable = true
  return others.length > 0 ? described(merged, `It may instead be: ${stringifyJson(others)}`) : merged
}

/**
 * A tool's schema for a reader that knows neither references nor unions, as many chat templates do. Each value has
 * one `type`. The result is for showing to a model: it does not allow the same values as the original.
 */
export function withPlainTypes(schema: JsonObject): JsonObject {
  const root = omit(withObjectRoot(schema), ["$defs", "definitions"])
  return omit(new Simplifier(schema).simplify(root, [schema]), schema.description ? [] : ["description"])
}
