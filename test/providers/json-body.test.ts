import fc from "fast-check"
import { expect, test } from "vitest"
import { jsonBody } from "../../src/providers/json-body.js"

const asText = (body) => (typeof body === "string" ? body : Buffer.from(body).toString())

test("a body is the text of JSON.stringify, however it is cut into pieces", () => {
  const member = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.string({ unit: "binary" }),
    fc.constant(undefined),
  )
  const body = fc.dictionary(fc.string(), fc.oneof(member, fc.array(member, { minLength: 7, maxLength: 26 })))
  fc.assert(
    fc.property(body, (value) => asText(jsonBody(value)) === JSON.stringify(value)),
    { seed: 26 },
  )
})

test("a body of many megabytes is whole, and a later one does not overwrite it", () => {
  const large = { messages: Array.from({ length: 90 }, (_, at) => `${at}→😀\ud83d`.repeat(9000)) }
  const small = { messages: Array(9).fill("é") }
  const bodies = [small, large, { messages: Array(9).fill("x") }].map(jsonBody)
  expect(asText(bodies[0])).toBe(JSON.stringify(small))
  expect(asText(bodies[1]) === JSON.stringify(large)).toBe(true)
})
