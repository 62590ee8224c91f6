import fc from "fast-check"
import { expect, test } from "vitest"
import { writeCalls } from "../../src/engine/prompt/write-calls.js"
import { CALL_FORMAT_NAMES, CALL_FORMATS } from "../../src/output/formats.js"
import { THINKING_FORMATS } from "../../src/output/thinking-formats.js"
import { fuzz, mutated } from "../support/fuzz.js"
import { parseOutput } from "../support/parse.js"
import { object } from "../support/schemas.js"

const parameters = object({
  text: { type: "string" },
  count: { type: "number" },
  list: { type: "array", items: object({ on: { type: "boolean" } }) },
})
const tools = new Map([["save", parameters]])

const syntaxOf = (name) => ({
  thinking: THINKING_FORMATS[name] ?? THINKING_FORMATS.think,
  calls: { formats: [CALL_FORMATS[name]], tools },
})
const write = (name, values) => writeCalls([{ id: "1", name: "save", arguments: values }], CALL_FORMATS[name])

const formatName = fc.constantFrom(...CALL_FORMAT_NAMES)
const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1, maxLength: 8 })

test("any arguments come back as they were written, in every format", () => {
  const text = fc.string({ unit: fc.constantFrom(..."a é🙂\n\t\"'\\<>/{}[](),:=&") })
  const values = fc.record(
    {
      text,
      count: fc.integer().map((n) => n / 4),
      list: fc.array(fc.record({ on: fc.boolean() }), { maxLength: 2 }),
    },
    { requiredKeys: [] },
  )
  fuzz(
    fc.tuple(formatName, values, sizes),
    ([name, given, lengths]) => {
      const { calls, text: said } = parseOutput(write(name, given), syntaxOf(name), lengths)
      expect([said, calls.map(([tool, json]) => [tool, JSON.parse(json)])]).toEqual(["", [["save", given]]])
    },
    1000,
  )
})

test("damaged output is read alike however it is split", () => {
  const damaged = formatName.chain((name) => {
    const { open, close } = syntaxOf(name).thinking
    const call = write(name, { text: "a, 'b'", count: 1, list: [{ on: true }] })
    const fragments = [...call.split(/(?=<)|(?<=>)/), ..."\"'{}[]\\\n", open, close]
    const texts = [call, `${open}Hm.${close}Yes.\n${call}`, call + call]
    return fc.tuple(fc.constant(name), mutated(texts, fragments))
  })
  fuzz(
    fc.tuple(damaged, sizes, fc.boolean()),
    ([[name, text], lengths, cut]) => {
      expect(parseOutput(text, syntaxOf(name), lengths, cut)).toEqual(
        parseOutput(text, syntaxOf(name), undefined, cut),
      )
    },
    2000,
  )
})

test.each(CALL_FORMAT_NAMES)(
  "%s: once a call has begun, the token limit leaves no markup as text",
  (name) => {
    const call = { id: "1", name: "save", arguments: { text: "a", count: 1 } }
    const format = CALL_FORMATS[name]
    const whole = writeCalls(format.separator === undefined ? [call] : [call, call], format)
    const cuts = [...whole].map((_, at) => parseOutput(whole.slice(0, at + 1), syntaxOf(name), [3], true))
    const begun = cuts.slice(cuts.findIndex(({ calls }) => calls.length > 0))
    expect(begun.length).toBeGreaterThan(10)
    expect(begun.map(({ text }) => text).filter(Boolean)).toEqual([])
  },
)

test("at the token limit an opening with a whole tag is dropped, and less is kept as text", () => {
  const cutAt = (text) => parseOutput(text, syntaxOf("smollm2"), [1], true)
  expect(cutAt('Yes.\n<tool_call>[{"name": "sa')).toMatchObject({ text: "Yes.", calls: [] })
  expect(cutAt("So a <to").text).toBe("So a <to")
})
