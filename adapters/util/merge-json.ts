import { isObject, type JsonObject } from "./json.js"

/** Merges objects at every depth. Any other value of `top`, a list too, replaces that of `base`. */
export function mergeJson(base: JsonObject, top: JsonObject): JsonObject {
  const merged = Object.entries(top).map(([key, value]) => {
    const under = base[key]
    return [key, isObject(under) && isObject(value) ? mergeJson(under, value) : value]
  })
  return { ...base, ...Object.fromEntries(merged) }
}
