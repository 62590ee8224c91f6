import { describe, expect, test } from "vitest"
import { events } from "../support/clients.js"
import { modelsToml, scripted, user } from "../support/engine.js"
import { TOOLS_TEMPLATE } from "../support/models.js"
import { providersToml, scriptedProvider, sse, TURN, TURNS } from "../support/provider.js"
import { serve } from "../support/server.js"
import { translate } from "../support/translate.js"

// What each client sends and needs. The editors cannot be run here, so their requests follow their source code.

/** Like Qwen3.8's template, it refuses an effort that is not on its list. */
const PICKY = `{% if reasoning_effort and reasoning_effort not in ["low", "medium", "xhigh"] %}{{ raise_exception("Unknown effort") }}{% endif %}[{{ reasoning_effort }}]${TOOLS_TEMPLATE}`

const provider = await scriptedProvider()
const coder = await scripted(["<think>", "Hm.", "</think>", "Hello"], { template: PICKY })
const server = await serve(
  `${modelsToml({ coder }, 'context = 2048\naliases = ["gpt-*"]')}${providersToml(provider.url)}[models.cloud]\nprovider = "openai-chat"\ncontext = 50000`,
)

const messages = [user("Hi")]
const body = async (...request) => (await server.json(...request)).body
const text = async (...request) => (await server.request(...request)).text()
const streamed = async (path, asked, headers = {}) =>
  events(await text(path, { ...asked, stream: true }, headers)).filter((event) => event !== "[DONE]")
const lines = (ndjson) =>
  ndjson
    .replace(/\n$/, "")
    .split("\n")
    .map((line) => JSON.parse(line))
const deltas = (chunks, field) => chunks.map(({ choices: [choice] }) => choice?.delta[field] ?? "").join("")
const completion = (...texts) =>
  sse(...texts.map((text) => ({ choices: [{ text }] })), { choices: [{ finish_reason: "stop" }] }, "[DONE]")

describe("VS Code", () => {
  test("finds an Ollama that is new enough, with each model's window and tools", async () => {
    const [, major, minor] = /^(\d+)\.(\d+)\.\d+$/.exec((await body("/api/version")).version)
    expect(major * 1000 + Number(minor)).toBeGreaterThan(6)
    const found = []
    for (const { model } of (await body("/api/tags")).models) {
      const { capabilities, model_info: info } = await body("/api/show", { model })
      const window = info[`${info["general.architecture"]}.context_length`]
      found.push([info["general.basename"], window, capabilities.includes("tools")])
    }
    expect(found).toEqual([
      ["coder", 2048, true],
      ["cloud", 50_000, true],
    ])
    expect((await body("/api/ps")).models).toMatchObject([{ model: "coder", context_length: 2048 }])
  })

  test("gets its thinking where it looks for it, and usage at the end; other clients see no change", async () => {
    const asked = { model: "coder", messages, stream_options: { include_usage: true } }
    const agent = { "user-agent": "GitHubCopilotChat/0.52.0" }
    const chunks = await streamed("/v1/chat/completions", asked, agent)
    expect([deltas(chunks, "reasoning_text"), deltas(chunks, "content")]).toEqual(["Hm.", "Hello"])
    expect(chunks.at(-1).usage.completion_tokens).toBe(5)
    expect((await body("/v1/chat/completions", asked, agent)).choices[0].message.reasoning_text).toBe("Hm.")
    const plain = await streamed("/v1/chat/completions", asked)
    expect([deltas(plain, "reasoning_text"), deltas(plain, "reasoning_content")]).toEqual(["", "Hm."])
  })

  test("goes on from a response by its id alone", async () => {
    provider.reply = TURNS["openai-chat"]
    const { response } = (
      await streamed("/v1/responses", { model: "cloud", input: messages, store: true })
    ).at(-1)
    const input = ["c1", "c2"].map((call_id) => ({ type: "function_call_output", call_id, output: "Done" }))
    expect(response.id).toMatch(/^resp_/)
    await streamed("/v1/responses", { model: "cloud", previous_response_id: response.id, input })
    expect(provider.last.body.messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "tool"])
  })
})

test("Cursor posts a Responses body to the chat route, and gets chat chunks", async () => {
  provider.reply = TURNS["openai-chat"]
  const tools = [{ type: "function", name: "weather", parameters: { type: "object" } }]
  const chunks = await streamed("/chat/completions", { model: "cloud", input: messages, tools, store: false })
  expect([deltas(chunks, "content"), chunks.at(-1).choices[0].finish_reason]).toEqual([
    TURN.text,
    "tool_calls",
  ])
  expect(provider.last.body).toMatchObject({ messages, tools: [{ function: { name: "weather" } }] })
})

test("Cline's cache marks and tool loop reach a provider", async () => {
  provider.reply = TURNS.anthropic
  const marked = user([{ type: "text", text: "Hi", cache_control: { type: "ephemeral" } }])
  const asked = { model: "anthropic/m", temperature: 0, stream_options: { include_usage: true } }
  const chunks = await streamed("/v1/chat/completions", { ...asked, messages: [marked] })
  expect(chunks.at(-1).usage).toMatchObject({
    prompt_tokens: 30,
    prompt_tokens_details: { cached_tokens: 10 },
  })
  const calls = chunks.flatMap(({ choices }) => choices[0]?.delta.tool_calls ?? []).filter(({ id }) => id)
  const tool_calls = calls.map(({ id, function: { name } }) => ({
    id,
    type: "function",
    function: { name, arguments: "{}" },
  }))
  const results = calls.map(({ id }) => ({ role: "tool", tool_call_id: id, content: "Done" }))
  await streamed("/v1/chat/completions", {
    ...asked,
    messages: [marked, { role: "assistant", tool_calls }, ...results],
  })
  expect(provider.last.body.messages).toMatchObject([
    marked,
    { content: [{ signature: "SEAL+/==" }, { id: "c1" }, { id: "c2" }] },
    { content: [{ tool_use_id: "c1" }, { tool_use_id: "c2" }] },
  ])
})

describe("Continue", () => {
  test("learns that a local model can fill in the middle, and has it do so", async () => {
    const shown = await body("/api/show", { name: "coder" })
    expect(shown).toMatchObject({ template: expect.stringContaining(".Suffix"), parameters: "num_ctx 2048" })
    const asked = {
      model: "coder",
      prompt: "ab",
      suffix: "z",
      raw: true,
      keep_alive: 1800,
      options: { num_predict: 2 },
    }
    expect(lines(await text("/api/generate", asked)).at(-1)).toMatchObject({
      done: true,
      prompt_eval_count: 6,
    })
  })

  test("reads text from every chunk of the fill-in-the-middle route, also at the end of a file", async () => {
    provider.reply = completion("mid", "dle")
    const chunks = await streamed("/v1/fim/completions", { model: "cloud", prompt: "a", suffix: "z" })
    expect(chunks.map(({ choices }) => choices[0].delta.content)).toEqual(["mid", "dle", ""])
    expect(provider.last).toMatchObject({ path: "/v1/completions", body: { prompt: "a", suffix: "z" } })
    const { choices, usage } = await body("/v1/fim/completions", { model: "coder", prompt: "a", suffix: "" })
    expect([choices[0].message.content, usage.prompt_tokens]).toEqual([expect.stringContaining("Hello"), 4])
  })

  test("can use llama.cpp's completion route", async () => {
    provider.reply = completion("mid", "dle")
    const chunks = await streamed("/completion", { model: "cloud", prompt: "a", n_predict: 9 })
    expect(chunks.map(({ content }) => content).join("")).toBe("middle")
  })
})

describe("Zed", () => {
  test("finds the window and the tools of a llama.cpp server, and every field that it parses", async () => {
    const [{ id, meta }] = (await body("/v1/models")).data
    expect([meta, await body(`/props?model=${id}`)]).toMatchObject([
      { n_ctx: 2048 },
      { default_generation_settings: { n_ctx: 2048 }, chat_template_caps: { supports_tools: true } },
    ])
    const chunks = await streamed("/v1/chat/completions", {
      model: id,
      messages,
      stream_options: { include_usage: true },
    })
    expect(deltas(chunks, "content")).toBe("Hello")
    for (const { model, object, choices } of chunks)
      expect([model, object, choices.map(({ index }) => index)]).toEqual([
        id,
        "chat.completion.chunk",
        choices.map(() => 0),
      ])
  })

  test("finds every field that it parses of an Ollama, and no blank line", async () => {
    const [string, number] = [expect.any(String), expect.any(Number)]
    const tag = {
      name: string,
      modified_at: string,
      size: number,
      digest: string,
      details: { family: string },
    }
    expect((await body("/api/tags")).models).toMatchObject([tag, tag])
    provider.reply = TURNS["openai-chat"]
    const reply = lines(await text("/api/chat", { model: "cloud", messages, keep_alive: -1 }))
    const line = { model: "cloud", created_at: string, message: { role: "assistant", content: string } }
    expect(reply.length).toBeGreaterThan(1)
    expect(reply).toMatchObject(reply.map((_, at) => ({ ...line, done: at === reply.length - 1 })))
  })
})

describe("llama.vscode", () => {
  const input_extra = [{ filename: "other.py", text: "def other(): pass\n" }]
  const asked = {
    input_prefix: "def f():\n",
    prompt: "    ",
    input_suffix: "\n",
    input_extra,
    cache_prompt: true,
    id_slot: 0,
  }

  test("has its context read ahead, and then gets several completions from the cache", async () => {
    const warmUp = { ...asked, input_prefix: "", prompt: "", n_predict: 0, samplers: [], t_max_predict_ms: 1 }
    expect(await body("/infill", warmUp)).toMatchObject({ content: "", tokens_predicted: 0 })
    const samplers = ["top_k", "top_p", "infill"]
    const answers = await body("/infill", {
      ...asked,
      n_predict: 8,
      n_cmpl: 2,
      top_k: 1,
      samplers,
      t_max_predict_ms: 500,
    })
    expect(answers.map(({ content }) => content)).toEqual([0, 1].map(() => expect.stringContaining("Hello")))
    expect(answers[0].tokens_cached).toBeGreaterThan(input_extra[0].text.length)
  })

  test.each([
    [4, "a = 1\n\n    b = 2\n      c"],
    [6, "a = 1\n"],
    [0, "a = 1\n\n    b = 2\n      c\n  d\n    e"],
  ])("gets a completion that ends with its block, at an indent of %i", async (n_indent, content) => {
    provider.reply = completion("a = 1\n\n    b = 2\n      c\n  d\n    e")
    expect((await body("/infill", { ...asked, model: "cloud", n_indent })).content).toBe(content)
  })

  test("measures a conversation by the model's own template", async () => {
    const { prompt } = await body("/apply-template", { messages })
    const { tokens } = await body("/tokenize", { content: prompt })
    expect(tokens).toHaveLength((await body("/v1/chat/completions", { messages })).usage.prompt_tokens)
  })
})

describe("Codex", () => {
  test("gets a catalogue with each window, and with the name that it asks about", async () => {
    const windows = async (query) =>
      (await body(`/v1/models?client_version=0.177.3${query}`)).models.map(
        ({ slug, context_window }) => `${slug} ${context_window}`,
      )
    expect(await windows("")).toEqual(["coder 2048", "cloud 50000"])
    expect(await windows("&model=gpt-x")).toEqual(["gpt-x 2048", "coder 2048", "cloud 50000"])
    expect(await windows("&model=cloud")).toEqual(["cloud 50000", "coder 2048"])
  })
})

describe("Claude Code", () => {
  const tool = (name, defer_loading = undefined) => ({
    name,
    input_schema: { type: "object" },
    defer_loading,
  })
  const search = (id, tool_name) => [
    { role: "assistant", content: [{ type: "tool_use", id, name: "ToolSearch", input: {} }] },
    user([{ type: "tool_result", tool_use_id: id, content: [{ type: "tool_reference", tool_name }] }]),
  ]
  const tools = [
    tool("Fetch", true),
    tool("Hidden", true),
    tool("Plan", true),
    tool("ToolSearch"),
    tool("Write"),
  ]
  const searched = [...messages, ...search("a", "Plan"), ...search("b", "Fetch")]

  test.each([
    ["only once found, last and in that order", { messages: searched }, "ToolSearch Write Plan Fetch"],
    ["not at all before", { messages }, "ToolSearch Write"],
    [
      "when one is demanded",
      { messages, tool_choice: { type: "tool", name: "Plan" } },
      "ToolSearch Write Plan",
    ],
    [
      "all at once, if only Anthropic could search them",
      {
        messages,
        tools: [...tools, { type: "tool_search_tool_regex_20251119", name: "tool_search_tool_regex" }],
      },
      "Fetch Hidden Plan ToolSearch Write",
    ],
  ])("'s deferred tools reach another protocol %s", async (_, asked, offered) => {
    provider.reply = TURNS["openai-chat"]
    await body("/v1/messages", { model: "cloud", tools, ...asked })
    expect(provider.last.body.tools.map((one) => one.function.name).join(" ")).toBe(offered)
  })

  test("'s deferred tools reach Anthropic as they are", async () => {
    provider.reply = TURNS.anthropic
    await body("/v1/messages", { model: "anthropic/m", tools, messages })
    expect(provider.last.body.tools).toEqual(JSON.parse(JSON.stringify(tools)))
  })

  test("can have a local model call a tool that it has found, and keeps the cache", async () => {
    const ask = (asked) =>
      body("/v1/messages", {
        model: "coder",
        tools,
        max_tokens: 200,
        thinking: { type: "disabled" },
        ...asked,
      })
    const size = ({ usage }) => usage.input_tokens + usage.cache_read_input_tokens
    const first = await ask({ messages, max_tokens: 1 })
    const second = await ask({ messages: searched, tool_choice: { type: "tool", name: "Fetch" } })
    expect(second.usage.cache_read_input_tokens).toBeGreaterThanOrEqual(size(first))
    expect(second.content.at(-1)).toMatchObject({ type: "tool_use", name: "Fetch" })
    const described = tools.map((one) => ({ ...one, description: "x".repeat(one.defer_loading ? 100 : 0) }))
    const third = await ask({ messages: searched, tools: described, max_tokens: 1 })
    expect(size(third) - size(second)).toBe(2 * ',"description":""'.length + 200)
  })

  test.each([
    ["high", "xhigh"],
    ["minimal", "low"],
    ["medium", "medium"],
  ])("'s effort %s becomes one that the template knows", async (reasoning_effort, known) => {
    expect((await body("/apply-template", { messages, reasoning_effort })).prompt).toMatch(`[${known}]`)
  })
})

test("opencode's cache marks, on whole messages, reach Anthropic, and stay as they are in chat", () => {
  const cache_control = { type: "ephemeral" }
  const tool_calls = [{ id: "c", type: "function", function: { name: "f", arguments: "{}" } }]
  const marked = [
    { role: "system", content: "Rules" },
    user("Hi"),
    { role: "assistant", content: null, tool_calls },
    { role: "tool", tool_call_id: "c", content: "Done" },
  ].map((message) => ({ ...message, cache_control }))
  const { body: sent, lost } = translate("openai-chat", "anthropic", { messages: marked })
  const blocks = [...sent.system, ...sent.messages.flatMap(({ content }) => content)]
  expect([blocks.map((block) => block.cache_control), lost]).toEqual([marked.map(() => cache_control), []])
  for (const preset of [undefined, "openrouter"])
    expect(
      translate("openai-chat", "openai-chat", { messages: marked }, preset).body.messages.map((one) => [
        one.content,
        one.cache_control,
      ]),
    ).toEqual(marked.map((one) => [one.content, cache_control]))
  // Mistral refuses any field that it does not know.
  const { body } = translate("openai-chat", "openai-chat", { messages: marked }, "mistral")
  expect(JSON.stringify(body)).not.toContain("cache_control")
})

test("Copilot CLI's tool_choice for a Gemini model is understood", () => {
  const asked = { messages, tools: [{ type: "function", function: { name: "f" } }], tool_choice: "validated" }
  expect(translate("openai-chat", "anthropic", asked).body.tool_choice).toEqual({ type: "auto" })
})
