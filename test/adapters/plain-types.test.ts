import { expect, test } from "vitest"
import { withPlainTypes } from "../../adapters/transform/schemas/plain-types.js"

const plain = (schema, $defs) => withPlainTypes({ properties: { value: schema }, $defs }).properties.value

test.each([
  [{ type: ["null", "integer"] }, { type: "integer", nullable: true }],
  [{ const: 3 }, { type: "number", enum: [3] }],
  [
    { allOf: [{ type: "string" }], description: "Kept." },
    { type: "string", description: "Kept." },
  ],
  [{ type: "array" }, { items: { type: "string", description: "It may have any type." } }],
  [{ type: "object" }, { properties: {}, required: [] }],
])("%j is shown with one type", (schema, expected) => {
  expect(plain(schema)).toMatchObject(expected)
})

test("a reference is written out once inside itself", () => {
  const Node = { type: "object", properties: { next: { $ref: "#/$defs/Node" } } }
  expect(plain({ $ref: "#/$defs/Node" }, { Node }).properties).toEqual({
    next: { type: "object", description: "", properties: {}, required: [] },
  })
})

test("a reference may have escaped characters", () => {
  expect(plain({ $ref: "#/$defs/a%20b~1c" }, { "a b/c": { type: "integer" } }).type).toBe("integer")
})

test("references that multiply do not multiply the schema", () => {
  const levels = Array.from({ length: 40 }, (_, at) => {
    const next = { $ref: `#/$defs/${at + 1}` }
    return { type: "object", properties: { a: next, b: next, c: next } }
  })
  const shown = JSON.stringify(plain({ $ref: "#/$defs/0" }, { ...levels }))
  expect(shown.length).toBeLessThan(10 * JSON.stringify(levels).length)
})
