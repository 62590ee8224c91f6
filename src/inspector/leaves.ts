import { isObject } from "../../adapters/util/json.js"

export interface Leaf {
  path: string
  value: unknown
}

/** Every string, number and other plain value of some JSON, in order, with paths such as `messages[0].content`. */
export function* leavesOf(value: unknown, path = ""): Iterable<Leaf> {
  if (Array.isArray(value)) for (const [at, item] of value.entries()) yield* leavesOf(item, `${path}[${at}]`)
  else if (isObject(value))
    for (const [key, member] of Object.entries(value)) yield* leavesOf(member, path ? `${path}.${key}` : key)
  else if (value !== undefined) yield { path, value }
}
