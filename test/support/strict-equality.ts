import { expect } from "vitest"

/**
 * `toMatchObject` compares only the expected value's own keys. A regular expression and `{}` have none, so
 * `{ error: /Down/ }` and `{ price: {} }` would match any value, even `undefined`. This makes them fail.
 */
function sameKind(actual: unknown, expected: unknown): false | undefined {
  if (typeof expected !== "object" || expected === null) return undefined
  if (expected instanceof RegExp && !(actual instanceof RegExp)) return false
  return typeof actual === "object" && actual !== null ? undefined : false
}

expect.addEqualityTesters([sameKind])
