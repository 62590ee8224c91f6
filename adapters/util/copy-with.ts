/**
 * The same as `{ ...base, ...changes }`. On Node 20 that form is about twenty times slower when it adds a
 * field, so code that runs for every part of a request uses this. Everywhere else, prefer the spread.
 */
export function copyWith<T extends object>(base: T, changes: Partial<NoInfer<T>>): T {
  return Object.assign({}, base, changes)
}

/** Like `Object.assign`, but a member of `source` that is `undefined` is skipped. */
export function assignDefined<T extends object>(target: T, source: object | undefined): T {
  for (const key in source) {
    const value = source[key as keyof object]
    if (value !== undefined && key !== "__proto__") target[key as keyof object] = value
  }
  return target
}
