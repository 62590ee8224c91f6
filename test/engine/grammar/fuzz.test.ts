import { Validator } from "@cfworker/json-schema"
import fc from "fast-check"
import { expect, test } from "vitest"
import { ProxyError } from "../../../adapters/internal/errors.js"
import { Losses } from "../../../adapters/internal/losses.js"
import { RequestGrammar } from "../../../src/engine/grammar/request-grammar.js"
import { CALL_FORMAT_NAMES, CALL_FORMATS } from "../../../src/output/formats.js"
import { fuzz, mutated } from "../../support/fuzz.js"
import { listOf } from "../../support/schemas.js"
import { accepts } from "./accepts.js"

function grammarFor(fields, calls, losses = new Losses()) {
  return new RequestGrammar({ tools: [], settings: {}, ...fields }, { calls }, losses).forAnswer(true)
}

const KEYS = ["a", "ab", "b"]
const SCALARS = [null, true, 0, 2, -1.5, "", "a", "ab", 'é"\n']
const scalar = fc.constantFrom(...SCALARS)
const some = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true })
const few = (item) => fc.array(item, { minLength: 1, maxLength: 3 })

/** Valid schemas over so few keys and values that branches often overlap, and a random value often fits. */
const { schema: validSchema } = fc.letrec((tie) => ({
  schema: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(
      fc.record({ enum: few(scalar) }),
      fc.record({ type: fc.constantFrom("null", "boolean", "integer", "number", "string") }),
      fc.record({ type: fc.constant("integer"), minimum: fc.integer({ min: -2, max: 3 }) }),
      fc.record({ type: fc.constant("string"), maxLength: fc.nat(2) }),
      fc.record({
        type: fc.constant("string"),
        pattern: fc.constantFrom("^a", "b$", "^(a|ab)*$", "^(a?)*$"),
      }),
    ),
    fc.record({ anyOf: few(tie("schema")) }),
    fc.record({ type: fc.constant("array"), items: tie("member"), maxItems: fc.nat(3) }),
    some(Object.fromEntries(KEYS.map((key) => [key, tie("member")]))).chain((properties) =>
      fc
        .subarray(Object.keys(properties))
        .map((required) => ({ type: "object", properties, required, additionalProperties: false })),
    ),
  ),
  member: fc.oneof(tie("schema"), tie("schema"), fc.record({ $ref: fc.constant("#") })),
}))

const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    scalar,
    fc.array(tie("value"), { maxLength: 3 }),
    some(Object.fromEntries(KEYS.map((key) => [key, tie("value")]))),
  ),
}))
const VALUES = [...SCALARS, ...fc.sample(value, { seed: 1, numRuns: 30 })]

test("a schema's grammar accepts the valid values, and no others unless it reports a keyword", () => {
  fuzz(
    validSchema,
    (schema) => {
      const losses = new Losses()
      const gbnf = grammarFor({ format: { type: "schema", schema } }, undefined, losses)
      const validator = new Validator(JSON.parse(JSON.stringify(schema)))
      for (const candidate of VALUES) {
        const { valid } = validator.validate(candidate)
        const text = JSON.stringify(candidate)
        if (valid || losses.list().length === 0) expect(accepts(gbnf, text), text).toBe(valid)
      }
    },
    60,
  )
})

const junk = fc.oneof(
  fc.constantFrom(-1, 0, 3, 1e21, 999, 0.5),
  fc.jsonValue({ maxDepth: 1, stringUnit: "binary" }),
)
const or = (arbitrary) => fc.oneof({ arbitrary, weight: 4 }, junk)
const PATTERNS = mutated(
  ["^[a-z]{2,5}(-\\d+)?$", "(a|b)*c"],
  [..."()[]{}|*+?^$\\.-", "{3,1}", "[^]", "[z-a]", "\0"],
)

/** Any keyword with any value, as no validator would allow. */
const { schema: wildSchema } = fc.letrec((tie) => {
  const child = fc.oneof({ maxDepth: 2, depthIdentifier: "schema" }, junk, tie("schema"), tie("schema"))
  const counts = ["minimum", "maximum", "exclusiveMinimum", "minLength", "maxLength", "minItems", "maxItems"]
  const keywords = {
    type: or(fc.constantFrom("object", "array", "string", "number", "integer", ["string", "null"])),
    $ref: or(fc.constantFrom("#", "#/properties/a", "#/anyOf/0", "#/%zz", "#/enum")),
    properties: or(
      fc.dictionary(fc.oneof(fc.constantFrom(...KEYS), fc.string({ unit: "binary" })), child, { maxKeys: 7 }),
    ),
    required: or(fc.subarray(KEYS)),
    enum: or(fc.array(junk, { maxLength: 3 })),
    const: junk,
    pattern: or(PATTERNS),
    format: or(fc.constantFrom("date", "email")),
    ...Object.fromEntries(["items", "additionalProperties"].map((name) => [name, child])),
    ...Object.fromEntries(["anyOf", "oneOf", "allOf", "prefixItems"].map((name) => [name, or(few(child))])),
    ...Object.fromEntries(counts.map((name) => [name, junk])),
  }
  const entry = fc.oneof(
    ...Object.entries(keywords).map(([name, values]) => fc.tuple(fc.constant(name), values)),
  )
  return { schema: fc.array(entry, { maxLength: 4 }).map(Object.fromEntries) }
})

test("llama.cpp takes the grammar of any schema, as an answer and as a tool in any format", () => {
  fuzz(
    fc.tuple(wildSchema, fc.constantFrom(...CALL_FORMAT_NAMES)),
    ([schema, name]) => {
      const calls = { format: CALL_FORMATS[name], tools: new Map([["tool", schema]]) }
      expect(accepts(grammarFor({ format: { type: "schema", schema } }, calls), "")).toBe(false)
    },
    150,
  )
})

const GRAMMARS = [
  'root ::= item ("," item)* # a list\nitem ::= [a-b]+ | "(" root ")" | "ab"\n',
  'root ::= (\n  "a" x |\n  "a" y "b"\n){1,2}\nx ::= [^a\\x62]? | "a" "\\u0061"\ny ::= . "b"*',
  'root ::= "a" root "b" | "a" root | x{2,}\nx ::=\n  "," | [(-)]',
]
const TEXTS = [
  "",
  ...listOf(84, (at) => [...(at + 5).toString(4).slice(1)].map((digit) => "ab,("[digit]).join("")),
]

test("a client's grammar is refused with a reason, or accepts what it would have in llama.cpp", () => {
  let compared = 0
  fuzz(
    mutated(GRAMMARS, [..."()|*?+", " x ", '"a"', " root ", "{2}", "\n"]).filter(Boolean),
    (grammar) => {
      let gbnf
      try {
        gbnf = grammarFor({ settings: { grammar } })
      } catch (error) {
        expect(error).toBeInstanceOf(ProxyError)
        if (/not valid/.test(error.message)) expect(() => accepts(grammar, "")).toThrow()
        return
      }
      const accepted = TEXTS.filter((text) => accepts(gbnf, text))
      // llama.cpp refuses some harmless repetitions, which leaves nothing to compare with.
      if (/[?*}]\s*\)?\s*[*+{]/.test(grammar)) return
      expect(accepted).toEqual(TEXTS.filter((text) => accepts(grammar, text)))
      compared++
    },
    100,
  )
  expect(compared).toBeGreaterThan(15)
})
