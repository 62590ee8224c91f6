import { expect, test } from "vitest"
import { PROTOCOLS } from "../../support/provider.js"
import { translate } from "../../support/translate.js"
import { called, messages, PNG, result, tool, user } from "../chat-messages.js"

test.each([
  ["mistral", "openai-chat", /^[a-zA-Z0-9]{9}$/],
  ["openai", "openai-responses", /^.{1,40}$/],
  ["anthropic", "anthropic", /^[\w-]+$/],
])(
  "ids that %s refuses are replaced in calls and results alike, without collisions",
  (preset, to, pattern) => {
    const ids = [
      `functions.f:${"0".repeat(60)}`,
      `functions.f:${"0".repeat(59)}1`,
      "functions.f:0",
      "functions.f:0",
    ]
    const { body } = translate(
      "openai-chat",
      to,
      { messages: [user("Hi"), ...ids.flatMap((id) => [called(id, "f"), result(id)])] },
      preset,
    )
    const sent = [
      ...JSON.stringify(body).matchAll(/"(?:id|call_id|tool_call_id|tool_use_id)":"([^"]+)"/g),
    ].map(([, id]) => id)
    expect(sent).toEqual([...new Set(sent)].flatMap((id) => [id, id]))
    expect(sent.map((id) => pattern.test(id))).toEqual(Array(8).fill(true))
  },
)

test("a tool's schema reaches every provider unchanged, and Gemini in parametersJsonSchema", () => {
  const schema = {
    type: "object",
    additionalProperties: false,
    properties: { a: { anyOf: [{ const: 1 }, { $ref: "#/$defs/b" }] } },
    $defs: { b: { type: "string" } },
  }
  const asked = { messages, tools: [tool("f", schema, { strict: true })] }
  for (const to of PROTOCOLS)
    expect(JSON.stringify(translate("openai-chat", to, asked).body)).toContain(JSON.stringify(schema))
  expect(translate("openai-chat", "gemini", asked)).toMatchObject({ lost: ["dropped tools[0].strict"] })
  expect(translate("openai-chat", "gemini", asked).body.tools).toEqual([
    { functionDeclarations: [{ name: "f", parametersJsonSchema: schema }] },
  ])
})

test.each(PROTOCOLS)("malformed arguments in the history reach %s in a form that it takes", (to) => {
  const { body, lost } = translate("openai-chat", to, {
    messages: [user("Hi"), called("a", "f", '{"cut'), result("a")],
  })
  expect(JSON.stringify(body)).toContain(
    to.startsWith("openai") ? '"arguments":"{\\"cut"' : '{"malformed_arguments":"{\\"cut"}',
  )
  expect(lost).toEqual(to.startsWith("openai") ? [] : ["changed messages[1].arguments"])
})

test("an image in a tool result reaches the model, after all the results of its turn", () => {
  const image = { type: "image", source: { type: "base64", media_type: "image/png", data: PNG } }
  const history = [
    user("Look."),
    {
      role: "assistant",
      content: ["a", "b"].map((id) => ({ type: "tool_use", id, name: "f", input: {} })),
    },
    user([
      { type: "tool_result", tool_use_id: "a", content: [image] },
      { type: "tool_result", tool_use_id: "b", content: "B" },
    ]),
  ]
  for (const to of PROTOCOLS) {
    const { body, lost } = translate("anthropic", to, { messages: history })
    expect([JSON.stringify(body).includes(PNG), lost], to).toEqual([true, []])
  }
  expect(
    translate("anthropic", "openai-chat", { messages: history }).body.messages.map(({ role }) => role),
  ).toEqual(["user", "assistant", "tool", "tool", "user"])
})

test.each([
  ["required", { type: "any" }, { mode: "ANY" }, "required"],
  ["none", { type: "none" }, { mode: "NONE" }, "none"],
  [
    { type: "function", function: { name: "f" } },
    { type: "tool", name: "f" },
    { mode: "ANY", allowedFunctionNames: ["f"] },
    { type: "function", name: "f" },
  ],
])("tool_choice %j maps both ways", (choice, anthropic, gemini, responses) => {
  const [toAnthropic, toGemini, toResponses] = ["anthropic", "gemini", "openai-responses"].map((to) => {
    const { body } = translate("openai-chat", to, { messages, tools: [tool("f")], tool_choice: choice })
    expect(translate(to, "openai-chat", body).body.tool_choice).toEqual(choice)
    return body
  })
  expect([
    toAnthropic.tool_choice,
    toGemini.toolConfig.functionCallingConfig,
    toResponses.tool_choice,
  ]).toEqual([anthropic, gemini, responses])
})

test("without tools, tool_choice is ignored", () => {
  for (const to of PROTOCOLS) {
    expect(
      JSON.stringify(
        translate("openai-chat", to, {
          messages,
          tools: [],
          tool_choice: "nonsense",
          parallel_tool_calls: false,
        }),
      ),
    ).not.toMatch(/tool/i)
  }
})

test("a hosted tool stays whole on its own protocol, and on any other is refused or reported", () => {
  const hosted = { type: "web_search_20250305", name: "web_search", max_uses: 2 }
  const asked = { messages, tools: [hosted], tool_choice: { type: "tool", name: "web_search" } }
  expect(translate("anthropic", "anthropic", asked).body).toMatchObject({
    tools: [hosted],
    tool_choice: asked.tool_choice,
  })
  expect(() => translate("anthropic", "openai-chat", asked)).toThrow("tools[0].web_search_20250305")
  const offered = { messages, tools: [hosted, { name: "f", input_schema: { type: "object" } }] }
  const { body, lost } = translate("anthropic", "openai-chat", offered)
  expect([body.tools.length, lost]).toEqual([1, ["dropped tools[0].web_search_20250305"]])
})
