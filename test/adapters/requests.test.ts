import { describe, expect, test } from "vitest"
import { PROTOCOLS } from "../support/provider.js"
import { translate } from "../support/translate.js"

const user = (content) => ({ role: "user", content })
const messages = [user("Hi")]
const tool = (name, parameters = { type: "object" }, more = {}) => ({
  type: "function",
  function: { name, parameters, ...more },
})
const called = (id, name, text = "{}") => ({
  role: "assistant",
  tool_calls: [{ id, type: "function", function: { name, arguments: text } }],
})
const result = (tool_call_id, content = "Done") => ({ role: "tool", tool_call_id, content })
const PNG = "iVBORw0KGgo="

describe("reasoning", () => {
  const thinking = (n) => ({
    type: "thinking",
    thinking: n === 1 ? "" : `Thought ${n}`,
    signature: `sig${n}`,
  })
  const use = (id) => ({ type: "tool_use", id, name: "f", input: {} })
  const history = [
    user([{ type: "text", text: "Hi" }]),
    {
      role: "assistant",
      content: [thinking(1), use("a"), { type: "redacted_thinking", data: "xyz" }, thinking(2), use("b")],
    },
    user([
      { type: "tool_result", tool_use_id: "a" },
      { type: "tool_result", tool_use_id: "b", content: "B", is_error: true },
    ]),
  ]

  test("order, signatures, empty thinking and an empty result are all kept for Anthropic", () => {
    expect(translate("anthropic", "anthropic", { messages: history })).toMatchObject({
      body: { messages: history },
      lost: [],
    })
  })

  test("an empty result still answers its call elsewhere", () => {
    expect(translate("anthropic", "openai-chat", { messages: history }).body.messages[2]).toEqual(
      result("a", ""),
    )
  })

  test("another vendor's signature is dropped and reported, and its thinking kept where that is wanted back", () => {
    const { body, lost } = translate("anthropic", "openai-chat", { messages: history }, "deepseek")
    expect(body.messages[1].reasoning_content).toBe("Thought 2")
    expect(JSON.stringify(body)).not.toMatch(/sig\d|xyz/)
    expect(lost).toContain("dropped messages[1].signature")
  })

  test("unsigned thinking is not sent to Anthropic, and no signature is invented", () => {
    const { body, lost } = translate("openai-chat", "anthropic", {
      messages: [user("Hi"), { role: "assistant", content: "A", reasoning_content: "T" }],
    })
    expect([body.messages[1].content, lost]).toEqual([
      [{ type: "text", text: "A" }],
      ["dropped messages[1].thinking"],
    ])
  })

  test.each([
    ["openai-chat", { messages, reasoning_effort: "high" }],
    ["openai-responses", { input: "Hi", reasoning: { effort: "high" } }],
    ["anthropic", { messages, thinking: { type: "adaptive" }, output_config: { effort: "high" } }],
    ["gemini", { contents: "Hi", generationConfig: { thinkingConfig: { thinkingLevel: "HIGH" } } }],
    ["ollama", { messages, think: "high" }],
  ])("an effort from %s reaches every other protocol", (from, body) => {
    const expected = {
      "openai-chat": { reasoning_effort: "high" },
      "openai-responses": { reasoning: { effort: "high" }, include: ["reasoning.encrypted_content"] },
      anthropic: { thinking: { type: "adaptive" }, output_config: { effort: "high" } },
      gemini: { generationConfig: { thinkingConfig: { thinkingBudget: 16_384, includeThoughts: true } } },
      ollama: { think: "high" },
    }
    for (const to of PROTOCOLS.filter((other) => other !== from))
      expect(translate(from, to, body)).toMatchObject({ body: expected[to], lost: [] })
  })

  test("a budget is kept where there is one, and leaves Anthropic room to answer", () => {
    const asked = (thinkingBudget, more) => ({
      contents: "Hi",
      generationConfig: { thinkingConfig: { thinkingBudget }, ...more },
    })
    expect(translate("gemini", "anthropic", asked(5000)).body).toMatchObject({
      thinking: { type: "enabled", budget_tokens: 5000 },
      max_tokens: 13_192,
    })
    expect(
      translate("gemini", "anthropic", asked(5000, { maxOutputTokens: 4000, temperature: 0 })),
    ).toMatchObject({
      body: { thinking: { budget_tokens: 2000 }, max_tokens: 4000 },
      lost: ["changed reasoning", "dropped temperature"],
    })
    expect(translate("gemini", "openai-chat", asked(5000))).toMatchObject({
      body: { reasoning_effort: "medium" },
      lost: ["changed reasoning"],
    })
    expect(translate("gemini", "openai-chat", asked(0), "vllm").body.chat_template_kwargs).toEqual({
      enable_thinking: false,
    })
  })
})

describe("tools", () => {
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

  test("a schema reaches every provider whole, Gemini's in the field that takes JSON Schema", () => {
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
    ).toEqual(["assistant", "tool", "tool", "user"])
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

  test("a hosted tool stays whole on its own protocol, and is a reported loss on any other", () => {
    const hosted = { type: "web_search_20250305", name: "web_search", max_uses: 2 }
    const asked = { messages, tools: [hosted], tool_choice: { type: "tool", name: "web_search" } }
    expect(translate("anthropic", "anthropic", asked).body).toMatchObject({
      tools: [hosted],
      tool_choice: asked.tool_choice,
    })
    const { body, lost } = translate("anthropic", "openai-chat", asked)
    expect([body.tools, body.tool_choice, lost]).toEqual([
      undefined,
      undefined,
      ["dropped tools[0].web_search_20250305", "dropped tool_choice"],
    ])
  })
})

describe("the rest of a request", () => {
  test("Gemini's system instruction and tools arrive in either spelling, with JSON Schema's types", () => {
    const upper = {
      type: "OBJECT",
      properties: {
        type: { type: "STRING", nullable: true },
        list: { type: "ARRAY", items: { type: "INTEGER" }, max_items: "2" },
      },
    }
    const lower = {
      type: "object",
      properties: {
        type: { type: ["string", "null"] },
        list: { type: "array", items: { type: "integer" }, maxItems: 2 },
      },
    }
    const { body } = translate("gemini", "openai-chat", {
      system_instruction: { parts: [{ text: "Rules" }] },
      contents: [{ parts: [{ text: "Hi" }] }],
      tools: {
        function_declarations: [
          { name: "a", parameters: upper },
          { name: "b", parameters_json_schema: lower },
        ],
      },
    })
    expect(body).toEqual({
      model: "m",
      messages: [{ role: "system", content: "Rules" }, user("Hi")],
      tools: [tool("a", lower), tool("b", lower)],
    })
  })

  test("Claude Code's volatile line reaches only Anthropic, and its late system message stays in place", () => {
    const asked = {
      system: "x-anthropic-billing-header: cch=1\nRules",
      messages: [user("Hi"), { role: "system", content: "Note" }],
    }
    expect(translate("anthropic", "openai-chat", asked).body.messages).toEqual([
      { role: "system", content: "Rules" },
      ...asked.messages,
    ])
    expect(translate("anthropic", "gemini", asked).body.contents).toEqual([
      { role: "user", parts: [{ text: "Hi" }, { text: "Note" }] },
    ])
    expect(translate("anthropic", "anthropic", asked).body.system[0].text).toContain("billing")
  })

  test("nothing is filled in that was not said, but for what a target requires", () => {
    const nulls = {
      temperature: null,
      stop: null,
      tools: null,
      tool_choice: null,
      max_tokens: 0,
      stream: null,
      future: null,
    }
    expect(translate("openai-chat", "anthropic", { messages, ...nulls })).toMatchObject({ lost: [] })
    expect(Object.keys(translate("openai-chat", "anthropic", { messages, ...nulls }).body)).toEqual([
      "model",
      "max_tokens",
      "messages",
    ])
    expect(Object.keys(translate("openai-chat", "gemini", { messages, ...nulls }).body)).toEqual(["contents"])
  })

  test("max_completion_tokens beats max_tokens, and one stop becomes a list", () => {
    const { body } = translate("openai-chat", "anthropic", {
      messages,
      max_tokens: 5,
      max_completion_tokens: 9,
      stop: "END",
    })
    expect(body).toMatchObject({ max_tokens: 9, stop_sequences: ["END"] })
  })

  test("unknown fields ride along on their own protocol, but never one that chooses a host", () => {
    const asked = {
      messages: [{ ...user("Hi"), mood: "calm" }],
      future: { a: 1 },
      nvext: { top_k: 3, hint: 1, metadata_upload: { url: "elsewhere" } },
    }
    expect(translate("openai-chat", "openai-chat", asked).body).toEqual({
      ...asked,
      model: "m",
      nvext: { top_k: 3, hint: 1 },
    })
    expect(translate("openai-chat", "anthropic", asked)).toMatchObject({
      body: { top_k: 3 },
      lost: ["dropped future", "dropped nvext.hint", "dropped messages[0].mood"],
    })
  })

  test("another protocol's sampling goes only to a chat server that is known to take it", () => {
    const asked = { messages, stream: false, options: { top_k: 4, min_p: 0.1, repeat_penalty: 1.2, seed: 7 } }
    expect(translate("ollama", "openai-chat", asked).lost).toEqual([
      "dropped top_k",
      "dropped min_p",
      "dropped repeat_penalty",
    ])
    expect(translate("ollama", "openai-chat", asked, "vllm")).toMatchObject({
      body: { top_k: 4, min_p: 0.1, repetition_penalty: 1.2, seed: 7 },
      lost: [],
    })
    expect(translate("ollama", "openai-chat", asked, "mistral").body).toEqual({
      model: "m",
      messages,
      random_seed: 7,
    })
  })

  test("MLC's shapes are understood", () => {
    const { body, lost } = translate("openai-chat", "gemini", {
      messages: [
        user([{ type: "image_url", image_url: `data:image/png;base64,${PNG}` }]),
        called("a", "f", { n: 1 }),
        result("a"),
      ],
      logprobs: false,
      top_logprobs: 0,
      response_format: { type: "json_object", schema: '{"type":"object"}' },
    })
    expect(body.contents.map(({ parts: [part] }) => part.inlineData ?? part.functionCall?.args)).toEqual([
      { mimeType: "image/png", data: PNG },
      { n: 1 },
      undefined,
    ])
    expect([body.generationConfig, lost]).toEqual([
      { responseMimeType: "application/json", responseJsonSchema: { type: "object" } },
      [],
    ])
  })

  test("cache marks map between Anthropic and the providers that have them", () => {
    const asked = {
      system: [{ type: "text", text: "Rules", cache_control: { type: "ephemeral", ttl: "1h" } }],
      messages,
    }
    const { body } = translate("anthropic", "openai-chat", asked, "openrouter")
    expect(body.messages[0].content).toEqual(asked.system)
    expect(translate("openai-chat", "anthropic", body).body.system).toEqual(asked.system)
    expect(translate("anthropic", "openai-chat", asked)).toMatchObject({
      body: { messages: [{ content: "Rules" }, {}] },
      lost: ["ignored system.cache_control"],
    })
  })
})
