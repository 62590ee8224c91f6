import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { CLIENT_PROTOCOLS, CLIENTS, events, TOOLS } from "../../support/clients.js"
import { modelsToml, scripted, user } from "../../support/engine.js"
import { TOOLS_TEMPLATE } from "../../support/models.js"
import { scratchFolder } from "../../support/processes.js"
import { serve } from "../../support/server.js"

const template = TOOLS_TEMPLATE
const euro = Buffer.from("€")
const CALL = [
  "<tool_call>",
  '\n{"name": "wea',
  'ther", "arguments": {"city": "Zü',
  'rich", "days": 2}}\n',
  "</tool_call>",
]

const templateFile = join(scratchFolder(), "saved-on-windows.jinja")
writeFileSync(templateFile, `\uFEFFOwn: ${template.replaceAll("\n", "\r\n")}`)

const server = await serve(
  modelsToml({
    caller: await scripted(
      [
        "<think>",
        "\nLet me",
        " think.\n",
        "</think>",
        "\n\nChecking.\n",
        ...CALL,
        "\n<tool_",
        'call>\n{"name": "clock", "arguments": {}}\n</tool',
        "_call>",
      ],
      { template },
    ),
    talker: await scripted(
      [
        "One",
        "<|spare|>",
        " two ",
        euro.subarray(0, 2),
        Buffer.concat([euro.subarray(2), Buffer.from(" ")]),
        "<|im_start|>",
        "thr",
        "ee. Four",
      ],
      { template },
    ),
    generic: await scripted(CALL),
  }) +
    modelsToml(
      { decliner: await scripted(["<tool_", "call>", "[]</tool_call>", "No."]) },
      'tool_format = "smollm2"',
    ) +
    modelsToml(
      { quiet: await scripted(["<think>", "Hm", "</think>", "Yes"]) },
      `thinking = false\nchat_template = '${templateFile}'`,
    ),
)

const functions = TOOLS.map((tool) => ({ type: "function", function: tool }))
const chat = (body) => server.json("/v1/chat/completions", { messages: [user("Hi")], ...body })

describe.each(CLIENT_PROTOCOLS)("the SDK of %s", (client) => {
  test.each([false, true])(
    "gets thinking, text and calls separately, and can send them back (stream: %s)",
    async (stream) => {
      const first = await CLIENTS[client](server.url, { model: "caller", stream, tools: TOOLS })
      expect(first).toMatchObject({
        thinking: "Let me think.",
        text: "Checking.",
        calls: [
          ["weather", { city: "Zürich", days: 2 }],
          ["clock", {}],
        ],
        finish: "calls",
      })
      const second = await CLIENTS[client](server.url, {
        model: "caller",
        stream,
        tools: TOOLS,
        history: first.history,
      })
      // The thinking is back in the prompt, also from a client that returns only signatures.
      expect(second.usage[0]).toBe(await toolLoopTokens())
    },
  )
})

async function toolLoopTokens() {
  const { history } = await CLIENTS["openai-chat"](server.url, { model: "caller", tools: TOOLS })
  const { body } = await server.json("/apply-template", {
    model: "caller",
    messages: history,
    tools: functions,
  })
  expect(body.prompt).toContain("<think>Let me think.</think>Checking.<tool_call>")
  return (await server.json("/tokenize", { model: "caller", content: body.prompt })).body.tokens.length
}

test("a call's arguments stream as they are written", async () => {
  const response = await server.request("/v1/chat/completions", {
    model: "caller",
    messages: [user("Hi")],
    tools: functions,
    stream: true,
  })
  const pieces = events(await response.text()).flatMap((chunk) => chunk.choices?.[0].delta.tool_calls ?? [])
  expect(pieces.filter(({ index }) => index === 0).map((piece) => piece.function.arguments)).toEqual([
    "",
    '{"city": "Zü',
    'rich", "days": 2}',
  ])
})

test("control tokens never show, and a character split across tokens arrives whole", async () => {
  for (const stream of [false, true]) {
    expect((await CLIENTS["openai-chat"](server.url, { model: "talker", stream })).text).toBe(
      "One two € three. Four",
    )
  }
})

test("a stop sequence across tokens ends the text, and Anthropic's clients learn which", async () => {
  expect((await chat({ model: "talker", stop: "three" })).body.choices[0]).toMatchObject({
    message: { content: "One two € " },
    finish_reason: "stop",
  })
  const { body } = await server.json("/v1/messages", {
    model: "talker",
    messages: [user("Hi")],
    stop_sequences: ["never", "."],
  })
  expect(body).toMatchObject({
    content: [{ text: "One two € three" }],
    stop_reason: "stop_sequence",
    stop_sequence: ".",
  })
})

test("a call that the token limit cuts off ends as length, unrepaired", async () => {
  const { body } = await chat({ model: "caller", tools: functions, max_tokens: 8 })
  expect(body.choices[0].finish_reason).toBe("length")
  expect(body.choices[0].message.tool_calls[0].function.arguments).toBe('{"city": "Zü')
})

test("parallel_tool_calls: false stops after one call", async () => {
  const { body } = await chat({
    model: "caller",
    tools: functions,
    parallel_tool_calls: false,
    temperature: 0,
  })
  expect(body.choices[0].message.tool_calls.map((call) => call.function.name)).toEqual(["weather"])
})

test("tool_choice: none keeps the model from calling, and the tools in the prompt", async () => {
  const [none, auto] = await Promise.all(
    ["none", "auto"].map((tool_choice) =>
      chat({ model: "caller", tools: functions, tool_choice, temperature: 0, max_tokens: 7 }),
    ),
  )
  expect(none.body.choices[0].message.tool_calls).toBeUndefined()
  expect(none.body.choices[0].message.content).not.toContain("tool_call")
  expect(none.body.usage.prompt_tokens).toBe(auto.body.usage.prompt_tokens)
})

test("thinking keeps to its budget, and can be switched off", async () => {
  const thought = async (fields) =>
    (await chat({ model: "caller", tools: functions, ...fields })).body.choices[0].message.reasoning_content
  expect(await thought({ nvext: { max_thinking_tokens: 1 } })).toBe("Let me")
  expect(await thought({ reasoning_effort: "none" })).toBeUndefined()
})

test("a template that renders no tools gets the generic format, for the tools and for their history", async () => {
  const { calls, history } = await CLIENTS["openai-chat"](server.url, { model: "generic", tools: TOOLS })
  expect(calls).toEqual([["weather", { city: "Zürich", days: 2 }]])
  const { prompt } = (
    await server.json("/apply-template", { model: "generic", messages: history, tools: functions })
  ).body
  expect(prompt).toMatch(
    /system\nYou can call these tools:.*"The forecast\.".*assistant\n<tool_call>\n\{"name": "weather".*user\n<tool_response>\nRESULT/s,
  )
})

test("a model may decline with an empty list of calls, unless a call is required", async () => {
  const asked = { model: "decliner", tools: functions, seed: 1, max_tokens: 400 }
  expect((await chat(asked)).body.choices[0]).toMatchObject({
    message: { content: "No." },
    finish_reason: "stop",
  })
  const named = { type: "function", function: { name: "clock" } }
  const { message } = (await chat({ ...asked, tool_choice: named })).body.choices[0]
  expect(message.tool_calls[0].function.name).toBe("clock")
})

test("a model's configuration gives it a template, and turns thinking off where the request does not say", async () => {
  const { prompt } = (await server.json("/apply-template", { model: "quiet", messages: [user("Hi")] })).body
  expect(prompt).toBe("Own: <|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n")
  const thought = async (fields) =>
    (await chat({ model: "quiet", max_tokens: 30, ...fields })).body.choices[0].message.reasoning_content
  expect([await thought({}), await thought({ reasoning_effort: "high" })]).toEqual([undefined, "Hm"])
})
