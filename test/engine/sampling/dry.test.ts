import { expect, test } from "vitest"
import { DryPenalty } from "../../../src/engine/sampling/dry.js"

/** Each character is a token. */
function penaltiesAfter(text, more = {}) {
  const tokens = [...text].map((character) => character.charCodeAt(0))
  const dry = new DryPenalty(
    { dryMultiplier: 1, dryBase: 2, ...more },
    tokens.slice(0, -1),
    String.fromCharCode,
  )
  dry.accept(tokens.at(-1))
  return Object.fromEntries([...dry.penalties()].map(([token, size]) => [String.fromCharCode(token), size]))
}

test.each([
  ["grows with the length of the repetition", "abcdX cdY abcd", {}, { X: 4, Y: 1 }],
  ["spares a repetition below the allowed length", "abcdX cdY abcd", { dryAllowedLength: 3 }, { X: 2 }],
  ["looks only at its window", "abcdX cdY abcd", { dryWindow: 8 }, { Y: 1 }],
  ["counts from the last breaker", "a:cdX a:cd", {}, { X: 1 }],
  ["spares a breaker itself", "abc\n abc", {}, {}],
  ["is off with a base below 1", "abcX abc", { dryBase: 0 }, {}],
  ["stays finite", "a".repeat(5000), { dryBase: 1e30 }, { a: 1e6 }],
])("the penalty %s", (_, text, settings, expected) => {
  expect(penaltiesAfter(text, settings)).toEqual(expected)
})
