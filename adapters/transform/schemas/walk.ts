import { asList, isObject, type JsonObject, lookup } from "../../util/json.js"

const HOLDS_ONE = ["items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames"]
const HOLDS_LIST = ["anyOf", "oneOf", "allOf", "prefixItems"]
const HOLDS_NAMED = ["properties", "patternProperties", "$defs", "definitions"]

export type SchemaRewrite = (node: JsonObject) => JsonObject

/** The schemas directly inside a schema. A property that is named like a keyword is not mistaken for one. */
function childrenOf(node: JsonObject): JsonObject[] {
  return Object.entries(node).flatMap(([key, value]) => {
    if (HOLDS_NAMED.includes(key) && isObject(value)) return Object.values(value).filter(isObject)
    return HOLDS_ONE.includes(key) || HOLDS_LIST.includes(key) ? asList(value).filter(isObject) : []
  })
}

/** A schema and every schema inside it. References are not followed. */
export function nodesOf(schema: JsonObject): JsonObject[] {
  const nodes = [schema]
  for (const node of nodes) for (const child of childrenOf(node)) nodes.push(child)
  return nodes
}

/** Rewrites every node, from the root down. A schema in which nothing changes is returned as the same object. */
export function rewriteSchema(schema: JsonObject, rewrite: SchemaRewrite): JsonObject {
  const node = rewrite(schema)
  const visit = (value: unknown): unknown => (isObject(value) ? rewriteSchema(value, rewrite) : value)
  let changed = node
  for (const key in node) {
    const value = node[key]
    if (typeof value !== "object") continue
    let next: unknown = value
    if (HOLDS_LIST.includes(key) && Array.isArray(value)) {
      const list = value.map(visit)
      if (list.some((member, at) => member !== value[at])) next = list
    } else if (HOLDS_NAMED.includes(key) && isObject(value)) {
      let members = value
      for (const name in value) {
        const member = visit(value[name])
        if (member === value[name]) continue
        if (members === value) members = { ...value }
        members[name] = member
      }
      next = members
    } else if (HOLDS_ONE.includes(key)) next = visit(value)
    if (next !== value) changed = { ...changed, [key]: next }
  }
  return changed
}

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

/** The schema that a node's `$ref` points to in `root`, such as `#/$defs/Item`. */
export function referredTo({ $ref }: JsonObject, root: JsonObject): JsonObject | undefined {
  const found = typeof $ref === "string" ? resolveRef($ref, root) : undefined
  return isObject(found) ? found : undefined
}

/** Whether a schema contains itself through a reference. It removes leaves until none, or only cycles, are left. */
export function isRecursive(root: JsonObject): boolean {
  const parents = new Map<JsonObject, JsonObject[]>(nodesOf(root).map((node) => [node, []]))
  const unresolved = new Map<JsonObject, number>()
  const leaves: JsonObject[] = []
  for (const node of parents.keys()) {
    const children = childrenOf(node)
    const referred = referredTo(node, root)
    if (referred && parents.has(referred)) children.push(referred)
    for (const child of children) parents.get(child)?.push(node)
    unresolved.set(node, children.length)
    if (children.length === 0) leaves.push(node)
  }
  for (const leaf of leaves) {
    for (const parent of parents.get(leaf) ?? []) {
      unresolved.set(parent, (unresolved.get(parent) ?? 0) - 1)
      if (unresolved.get(parent) === 0) leaves.push(parent)
    }
  }
  return leaves.length < parents.size
}

export function propertiesOf({ properties }: JsonObject): JsonObject {
  return isObject(properties) ? properties : {}
}

export function optionalProperties(node: JsonObject): string[] {
  const required = new Set(asList(node.required))
  return Object.keys(propertiesOf(node)).filter((name) => !required.has(name))
}

export function hasType({ type }: JsonObject, name: string): boolean {
  return type === name || (Array.isArray(type) && type.includes(name))
}

/** Adds a sentence to a node's description, in place of keywords that were removed. */
export function described(node: JsonObject, note: string): JsonObject {
  return { ...node, description: [node.description, note].filter(Boolean).join("\n") }
}
