import { expect, test } from "vitest"
import { Budget } from "../../../src/engine/grammar/budget.js"
import { rawChar } from "../../../src/engine/grammar/char-sets.js"
import { regexToGbnf } from "../../../src/engine/grammar/regex.js"
import { accepts } from "./accepts.js"

const gbnfOf = (pattern) => regexToGbnf(pattern, rawChar, new Budget(1e9))

test.each([
  ["^[\\w-.]+\\-\\d{2,}$", "a.b-12", "a.b-1"],
  ["^(?<name>ab|c)+?$", "abcab", "abb"],
  ["^[😀-😂]{2}$", "😁😀", "😁"],
  ["b[^\\s]$|^x", "abc", "ab "],
])("%s matches %s and not %s", (pattern, match, other) => {
  const grammar = `root ::= ${gbnfOf(pattern)}`
  expect([accepts(grammar, match), accepts(grammar, other)]).toEqual([true, false])
})

test.each(["\\p{L}", "a\\Z", "\\bx", "(?<=a)b", "(a)\\1", "a^b", "(?i:a)", "[z-a]", "(".repeat(2000)])(
  "a pattern that is invalid or beyond a grammar has none: %#",
  (pattern) => expect(gbnfOf(pattern)).toBeUndefined(),
)
