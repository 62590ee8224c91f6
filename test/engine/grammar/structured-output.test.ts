import { Validator } from "@cfworker/json-schema"
import { expect, test } from "vitest"
import { modelsToml, random, scripted, user } from "../../support/engine.js"
import { TOOLS_TEMPLATE } from "../../support/models.js"
import { object, toolSchemas } from "../../support/schemas.js"
import { serve } from "../../support/server.js"

const model = await random({ template: TOOLS_TEMPLATE, context: 8192 })
const server = await serve(
  modelsToml({
    model,
    thinker: await scripted(["<think>", "Hmm", "</think>", "Prose"], { template: TOOLS_TEMPLATE }),
    badCaller: await scripted(["<tool_call>", '\n{"name": "', "nonsense", '", "arguments": {"wrong": 1}}'], {
      template: TOOLS_TEMPLATE,
    }),
    mentioner: await scripted(["Write ", "<tool_call>", " to call."], { template: TOOLS_TEMPLATE }),
  }),
)

/** A bias towards `"`, `]` and `}`. A random model would seldom close a string or a list by itself. */
const CLOSING_BIAS = { 34: 4, 93: 2, 125: 1 }
/**
 * Bans the bytes that can start ill-formed UTF-8, such as an overlong form. llama.cpp's grammar counts that as one
 * character, and it is decoded as several.
 */
const WELL_FORMED = Object.fromEntries(
  [0xc0, 0xc1, 0xe0, 0xed, 0xf0, ...Array.from({ length: 12 }, (_, at) => 0xf4 + at)].map((byte) => [
    byte,
    -100,
  ]),
)
const chat = (body) =>
  server.json("/v1/chat/completions", { messages: [user("Go")], seed: 1, reasoning_effort: "none", ...body })
const format = (schema) => ({ type: "json_schema", json_schema: { name: "x", schema } })

const SCHEMAS = {
  "optional properties": object(
    { a: { type: "boolean" }, b: { type: "null" }, c: { type: "integer" }, 'odd "key"': { type: "number" } },
    ["c"],
  ),
  anyOf: { anyOf: [{ type: "string" }, object({ n: { type: "integer" } })] },
  oneOf: {
    oneOf: [object({ kind: { const: "a" }, x: { type: "boolean" } }), object({ kind: { const: "b" } })],
  },
  allOf: {
    allOf: [
      { properties: { n: { type: "number", minimum: 3 } }, required: ["n"] },
      { type: "object", properties: { n: { type: "integer", maximum: 5 } } },
    ],
  },
  "a recursive $ref": {
    $ref: "#/$defs/node",
    $defs: { node: object({ kids: { type: "array", maxItems: 2, items: { $ref: "#/$defs/node" } } }) },
  },
  enums: { type: "array", minItems: 3, maxItems: 5, items: { enum: ["é\n", 7, null, { a: [1] }] } },
  "a type list": { type: "array", minItems: 4, items: { type: ["integer", "null", "boolean"] } },
  "integer bounds": {
    type: "array",
    minItems: 20,
    maxItems: 20,
    items: { type: "integer", exclusiveMinimum: -13, maximum: 207 },
  },
  "number bounds": {
    type: "array",
    minItems: 20,
    maxItems: 20,
    items: { type: "number", minimum: -0.25, exclusiveMaximum: 1.5 },
  },
  lengths: { type: "string", minLength: 3, maxLength: 6 },
  tuples: { type: "array", prefixItems: [{ const: 1 }, { type: "boolean" }], items: false, minItems: 2 },
  maps: { type: "object", additionalProperties: { type: "boolean" } },
  formats: object(
    Object.fromEntries(
      ["date", "time", "date-time", "uuid", "ipv4", "email", "hostname", "uri"].map((name) => [
        name,
        { type: "string", format: name },
      ]),
    ),
  ),
  patterns: object({
    a: { type: "string", pattern: '^[A-Z]{2}-\\d+("|\\\\)?$' },
    b: { type: "string", pattern: "^[\\s\\S]{0,30}$" },
    c: { type: "string", pattern: "^ab|^cd$" },
  }),
}

function expectValid(schema, text) {
  const { errors } = new Validator(structuredClone(schema), "2020-12").validate(JSON.parse(text))
  expect(errors, text).toEqual([])
}

test.each(Object.entries(SCHEMAS))(
  "a random model's answer is valid for a schema with %s",
  async (_, schema) => {
    const { body, losses } = await chat({
      response_format: format(schema),
      n: 16,
      max_tokens: 1500,
      logit_bias: { ...CLOSING_BIAS, ...WELL_FORMED },
    })
    const finished = body.choices.filter(({ finish_reason }) => finish_reason === "stop")
    expect([losses, finished.length > 8]).toEqual([[], true])
    for (const { message } of finished) expectValid(schema, message.content)
  },
)

test("JSON mode gives an object", async () => {
  const { body } = await chat({ response_format: { type: "json_object" }, n: 8, logit_bias: CLOSING_BIAS })
  for (const { message } of body.choices) expectValid({ type: "object" }, message.content)
})

test("what cannot be enforced is relaxed and reported, and the request is served", async () => {
  const schema = object({
    a: { type: "string", maxLength: 100_000 },
    b: { type: "string", pattern: "^(?=x)(y)\\1$" },
    c: { type: "integer", multipleOf: 3 },
    d: { $ref: "other.json" },
  })
  const { status, losses } = await chat({ response_format: format(schema), max_tokens: 5 })
  expect(status).toBe(200)
  expect(losses).toEqual(
    ["maxLength", "pattern", "multipleOf", "$ref"].map((key) => ({
      path: `response_format.${key}`,
      action: "changed",
      code: "relaxed-schema",
    })),
  )
})

test("a caller's GBNF is obeyed, and a broken one is a 400", async () => {
  const { body } = await chat({ grammar: 'root ::= "root " r0 # a comment\nr0 ::= [x-z]{3}', n: 4 })
  for (const { message } of body.choices) expect(message.content).toMatch(/^root [x-z]{3}$/)
  for (const grammar of ["root ::= (", 'other ::= "x"', "root ::= root"])
    expect((await chat({ grammar })).body.error.param).toBe("grammar")
})

test("Gemini's text/x.enum gives one of the values, bare", async () => {
  const { body, losses } = await server.json("/v1beta/models/model:generateContent", {
    contents: [{ parts: [{ text: "A colour" }] }],
    generationConfig: {
      responseMimeType: "text/x.enum",
      responseSchema: { type: "STRING", enum: ["teal", "ochre"] },
      thinkingConfig: { thinkingBudget: 0 },
      candidateCount: 8,
      seed: 1,
    },
  })
  const answers = new Set(body.candidates.map(({ content }) => content.parts[0].text))
  expect([losses, [...answers].sort()]).toEqual([[], ["ochre", "teal"]])
})

test("a schema applies after the thinking, or with thinking off from the first token", async () => {
  const asked = { model: "thinker", response_format: format({ const: [1] }) }
  const [on, off] = [await chat({ ...asked, reasoning_effort: undefined }), await chat(asked)].map(
    ({ body }) => body.choices[0].message,
  )
  expect([on.reasoning_content, on.content.trim(), off.reasoning_content, off.content.trim()]).toEqual([
    "Hmm",
    "[1]",
    undefined,
    "[1]",
  ])
})

const PARAMETERS = toolSchemas({ type: "string" })
const tools = Object.entries(PARAMETERS).map(([name, parameters]) => ({
  type: "function",
  function: { name, parameters },
}))

function expectValidCalls({ message, finish_reason }) {
  expect(finish_reason).toBe("tool_calls")
  for (const { function: called } of message.tool_calls)
    expectValid(PARAMETERS[called.name], called.arguments)
}

test("once a call opens, the model cannot name a tool that is not offered or break its schema", async () => {
  const { body } = await chat({ model: "badCaller", tools: tools.slice(1), n: 4, parallel_tool_calls: false })
  for (const choice of body.choices) expectValidCalls(choice)
})

test("a mention of the marker in prose opens no call", async () => {
  expect((await chat({ model: "mentioner", tools })).body.choices[0]).toMatchObject({
    message: { content: "Write <tool_call> to call." },
    finish_reason: "stop",
  })
})

test("a named tool is the one call that is made, and one that is not offered is a 400", async () => {
  const named = (name) => chat({ tools, tool_choice: { type: "function", function: { name } }, n: 6 })
  for (const { message } of (await named("search_all")).body.choices)
    expect(message.tool_calls.map((call) => call.function.name)).toEqual(["search_all"])
  expect((await named("absent")).body.error.param).toBe("tool_choice")
})
