import { describe, expect, test } from "vitest"
import { Losses } from "../../../adapters/internal/losses.js"
import { Budget } from "../../../src/engine/grammar/budget.js"
import { parseGbnf } from "../../../src/engine/grammar/gbnf/parse.js"
import { Items } from "../../../src/engine/grammar/gbnf/rules.js"
import { RequestGrammar } from "../../../src/engine/grammar/request-grammar.js"
import { writeCalls } from "../../../src/engine/prompt/write-calls.js"
import { CALL_FORMATS } from "../../../src/output/formats.js"
import { EXPRESSION, listOf, object, ref, wordNumber } from "../../support/schemas.js"
import { accepts } from "./accepts.js"

// llama.cpp's work for a token grows with the stacks that it holds, so these tests count stacks and not time.

/** The most stacks that are open at any character of a text. */
function mostStacks(gbnf, text) {
  const enter = ([item, ...rest]) =>
    item?.kind === "rule"
      ? item.alternatives.flatMap((start) => enter([...start, ...rest]))
      : [[item, ...rest]]
  let stacks = enter([parseGbnf(gbnf, new Items(new Budget(Infinity)))])
  let most = stacks.length
  for (const char of text) {
    const code = char.codePointAt(0)
    const taking = stacks.filter(([top]) => top?.chars.some(([first, last]) => first <= code && code <= last))
    stacks = taking.flatMap((stack) => enter(stack.slice(1)))
    most = Math.max(most, stacks.length)
  }
  return most
}

function build(fields, calls) {
  const losses = new Losses()
  const gbnf = new RequestGrammar({ tools: [], settings: {}, ...fields }, { calls }, losses).forAnswer(true)
  return { gbnf, relaxed: losses.list().map(({ path }) => path.split(".").at(-1)) }
}

const forSchema = (schema) => build({ format: { type: "schema", schema } })
const forGbnf = (grammar) => build({ settings: { grammar } }).gbnf
const nested = (depth, wrap, inner = 1) => (depth === 0 ? inner : wrap(nested(depth - 1, wrap, inner)))
const optional = (count) =>
  object(Object.fromEntries(listOf(count, (at) => [wordNumber(at), { type: "null" }])), [])

const sum = (op) => nested(12, (left) => ({ left, op, right: 2 }))

const ENFORCED = {
  "a recursive anyOf": [EXPRESSION, sum("/"), sum("%")],
  "recursive lists of several lengths": [
    { anyOf: [{ const: 1 }, ...[1, 2, 3].map((n) => ({ items: { $ref: "#" }, minItems: n, maxItems: n }))] },
    nested(12, (first) => [first, 1]),
    nested(12, (first) => [first, 1, 1, 1]),
  ],
  "an enum of 5,000": [{ enum: listOf(5000, wordNumber) }, wordNumber(4999), wordNumber(5000)],
  "a oneOf of 2,000 constants": [
    { oneOf: listOf(2000, (at) => ({ const: wordNumber(at), title: "Named" })) },
    wordNumber(1999),
    wordNumber(2000),
  ],
  "a union of 200 tagged objects": [
    { oneOf: listOf(200, (at) => object({ type: { const: wordNumber(at) }, [`x${at}`]: { type: "null" } })) },
    { type: wordNumber(199), x199: null },
    { type: wordNumber(199), x198: null },
  ],
  "256 optional properties": [
    optional(256),
    { [wordNumber(3)]: null, [wordNumber(255)]: null },
    { other: null },
  ],
}

const branch = (left, op) => object({ left: ref(left), op: { const: op } })

const RELAXED = {
  "branches that start with different recursive members": [
    {
      ...ref("a"),
      $defs: {
        a: { anyOf: [{ type: "number" }, branch("a", "+"), branch("b", "-")] },
        b: { anyOf: [{ type: "string" }, branch("a", "*"), branch("b", "/")] },
      },
    },
    nested(12, (left) => ({ left, op: "+" })),
    "anyOf",
  ],
  "an enum with 2,000 first letters": [
    { enum: listOf(2000, (at) => String.fromCodePoint(0x4e00 + at)) },
    "一",
    "enum",
  ],
  "an ambiguous pattern": [{ pattern: "^(a?){300}b$" }, "aaaaaaaab", "pattern"],
  "1,000 optional properties": [optional(1000), { [wordNumber(999)]: null }, "schema"],
}

describe("a schema", () => {
  test.each(Object.entries(ENFORCED))("with %s is enforced with few stacks", (_, [schema, valid, wrong]) => {
    const { gbnf, relaxed } = forSchema(schema)
    expect([relaxed, accepts(gbnf, JSON.stringify(valid)), accepts(gbnf, JSON.stringify(wrong))]).toEqual([
      [],
      true,
      false,
    ])
    expect(mostStacks(gbnf, JSON.stringify(valid))).toBeLessThan(50)
  })

  test.each(Object.entries(RELAXED))("with %s is relaxed and reported", (_, [schema, valid, keyword]) => {
    const { gbnf, relaxed } = forSchema(schema)
    expect([relaxed, accepts(gbnf, JSON.stringify(valid))]).toEqual([[keyword], true])
    expect(mostStacks(gbnf, JSON.stringify(valid))).toBeLessThan(50)
  })
})

test.each(["hermes", "qwen3-coder", "gemma4"])("300 tools in the format %s take few stacks", (name) => {
  const format = CALL_FORMATS[name]
  const schema = { ...object({ sum: ref("expression") }), $defs: EXPRESSION.$defs }
  const tools = new Map(listOf(300, (at) => [wordNumber(at), schema]))
  const { gbnf, relaxed } = build({ toolChoice: { type: "required" } }, { format, tools })
  const written = writeCalls([{ id: "0", name: wordNumber(299), arguments: { sum: sum("/") } }], format)
  expect([relaxed, accepts(gbnf, written)]).toEqual([[], true])
  expect(mostStacks(gbnf, written)).toBeLessThan(50)
})

describe("a client's grammar", () => {
  test.each([
    ["many optional copies", 'root ::= ("a"?){300} "b"'],
    ["many greedy copies", 'root ::= run{300}\nrun ::= "a"+'],
    ["ambiguity that doubles with each character", 'root ::= [a-z] root "a" | [a-y] root "b" | "."'],
    [
      "ambiguity far from its start",
      `root ::= "${"x".repeat(5000)}" end\nend ::= [ab] end "a" | [ac] end "b" | "."`,
    ],
    ["hidden left recursion", 'root ::= gap root "a" | "b"\ngap ::= space\nspace ::= " "?'],
    ["billions of symbols", 'root ::= (("a"{2000}){2000}){2000}'],
    ["deep parentheses", `root ::= ${"(".repeat(9000)}"a"${")".repeat(9000)}`],
  ])("with %s is refused", (_, grammar) => {
    expect(() => forGbnf(grammar)).toThrow(/^grammar: would take too long to follow/)
  })

  test.each([
    [
      "2,000 alternatives",
      `root ::= ${listOf(2000, (at) => `"id-${wordNumber(at)}"`).join(" | ")}`,
      `id-${wordNumber(7)}`,
    ],
    [
      "a shared recursive start",
      'root ::= term "+" root | term\nterm ::= "(" root ")" | "x"',
      nested(12, (inner) => `(${inner})`, "x"),
    ],
  ])("with %s is rewritten to take few stacks", (_, grammar, text) => {
    expect(accepts(forGbnf(grammar), text)).toBe(true)
    expect(mostStacks(grammar, text)).toBeGreaterThan(1000)
    expect(mostStacks(forGbnf(grammar), text)).toBeLessThan(50)
  })
})
