import { describe, expect, test } from "vitest"
import { collect, openai } from "../support/clients.js"
import { serveLibrary } from "../support/library-app.js"
import { sse } from "../support/provider.js"
import { answeringProvider, serveVendors } from "../support/strict/vendors.js"

// Requests that a provider takes only at another route, in other words, or without one of their fields.

const provider = await answeringProvider()
const server = await serveVendors(provider)
const messages = [{ role: "user", content: "Hi" }]

/** The provider refuses with whatever words `refuse` returns for a request. */
function refusing(refuse, status = 400) {
  provider.reply = (response, request) => {
    const message = refuse(request)
    if (message) response.writeHead(status).end(JSON.stringify({ error: { message } }))
    else provider.answer(response, request)
  }
}

/** The reply, with the requests that the provider got for it. */
async function ask(path, body, headers = {}) {
  const from = provider.requests.length
  const reply = await server.json(path, body, headers)
  return { ...reply, sent: provider.requests.slice(from) }
}

describe("a suffix", () => {
  const asked = { prompt: "def f(", suffix: "): pass", max_tokens: 5 }
  const end = { stop: true, stop_type: "limit", tokens_evaluated: 9, tokens_predicted: 5 }

  test("goes to llama-server's /infill, and its absence to /v1/completions", async () => {
    const { completions } = openai(server.url)
    const body = { model: "llama-server/m", ...asked }
    provider.reply = { ...end, content: "a, b" }
    expect(await completions.create(body)).toMatchObject({
      choices: [{ text: "a, b", finish_reason: "length" }],
      usage: { prompt_tokens: 9, completion_tokens: 5 },
    })
    expect([provider.last.path, provider.last.body]).toEqual([
      "/infill",
      { model: "m", input_prefix: "def f(", input_suffix: "): pass", n_predict: 5 },
    ])
    provider.reply = sse(
      { content: "a", stop: false },
      { content: ", b", stop: false },
      { ...end, content: "" },
    )
    const events = await collect(await completions.create({ ...body, stream: true }))
    expect(events.map(({ choices }) => choices[0].text).join("")).toBe("a, b")
    provider.reply = { choices: [{ text: "x", finish_reason: "stop" }] }
    await completions.create({ ...body, suffix: null })
    expect(provider.last.path).toBe("/v1/completions")
  })

  test("reaches /infill with an editor's other files and its warm-up", async () => {
    provider.reply = { ...end, content: "" }
    const fields = {
      input_prefix: "a",
      input_suffix: "",
      input_extra: [{ filename: "f", text: "t" }],
      n_predict: 0,
    }
    expect(await ask("/infill", { model: "llama-server/m", ...fields })).toMatchObject({
      losses: [],
      sent: [{ path: "/infill", body: fields }],
    })
  })

  test.each([
    ["/v1/completions", asked],
    ["/v1/fim/completions", asked],
    ["/api/generate", { ...asked, stream: false }],
    ["/infill", { input_prefix: asked.prompt, input_suffix: asked.suffix }],
  ])("at %s goes to DeepSeek's beta route", async (path, body) => {
    provider.reply = { choices: [{ text: "x", finish_reason: "stop" }] }
    expect(await ask(path, { model: "deepseek/deepseek-chat", ...body })).toMatchObject({
      status: 200,
      sent: [{ path: "/beta/completions", body: { prompt: asked.prompt, suffix: asked.suffix } }],
    })
  })

  test("is never left out, for a provider that would ignore it or that refuses it", async () => {
    refusing(({ body }) => body.suffix && "Unrecognized request argument supplied: suffix")
    expect(await ask("/v1/completions", { model: "together/m", ...asked })).toMatchObject({
      status: 400,
      sent: [],
    })
    expect((await ask("/v1/completions", { model: "vllm/m", ...asked })).status).toBe(400)
  })
})

describe("an effort that Qwen's template refuses", () => {
  const effortIn = (body) => body.chat_template_kwargs?.reasoning_effort ?? body.reasoning_effort
  test.each([
    ["/v1/chat/completions", { messages, reasoning_effort: "high" }, 400, "xhigh"],
    ["/v1/chat/completions", { messages, chat_template_kwargs: { reasoning_effort: "minimal" } }, 400, "low"],
    ["/v1/responses", { input: "Hi", reasoning: { effort: "max" } }, 400, "xhigh"],
    ["/v1/messages", { messages, max_tokens: 9, output_config: { effort: "high" } }, 500, "xhigh"],
  ])("is learnt from %s %j", async (path, body, status, nearest) => {
    refusing((request) => {
      const effort = effortIn(request.body)
      const words = `Unexpected reasoning effort ${effort}. Supported types are xhigh (default), medium, and low.`
      return effort && !["xhigh", "medium", "low"].includes(effort) && words
    }, status)
    const model = `vllm/qwen-${provider.requests.length}`
    expect((await ask(path, { model, ...body })).status).toBe(200)
    expect((await ask(path, { model, ...body })).sent.map((sent) => effortIn(sent.body))).toEqual([nearest])
  })
})

describe("a field that xAI names without its parent", () => {
  const shell = { type: "function", name: "shell", parameters: { type: "object", properties: {} } }
  async function askWith(field, fields) {
    refusing(({ text }) => text.includes(`"${field}"`) && `Argument not supported: ${field}`)
    return ask("/v1/responses", { model: "xai/grok-4.7", input: "Hi", ...fields })
  }

  test("is learnt, and the search stays unless it would be wider than the client allows", async () => {
    const offering = (external_web_access) =>
      askWith("external_web_access", { tools: [shell, { type: "web_search", external_web_access }] })
    expect((await offering(true)).status).toBe(200)
    expect((await offering(true)).sent.map(({ body }) => body.tools[1])).toEqual([{ type: "web_search" }])
    const offline = await offering(false)
    expect(offline.sent.map(({ body }) => body.tools.length)).toEqual([1])
    expect(offline.losses).toContainEqual({
      path: "tools[1].web_search",
      action: "dropped",
      code: "hosted-tool",
    })
  })

  test("is found among the settings too, and is kept if it restricts a tool", async () => {
    expect((await askWith("verbosity", { text: { verbosity: "low" } })).status).toBe(200)
    const tools = [{ type: "web_search", filters: { allowed_domains: ["a.example"] } }]
    expect((await askWith("filters", { tools })).status).toBe(400)
  })
})

describe("a beta flag", () => {
  const KNOWN = "context-1m-2025-08-07"
  const flagsIn = ({ headers }) => headers["anthropic-beta"]?.split(/, ?/) ?? []
  test.each([
    ["is named", [KNOWN, "claude-code-20250219", "tool-search-tool-2025-10-19"]],
    ["is not named", [KNOWN, "tool-search-tool-2025-10-19"]],
    ["is not named, by a host that takes one", [KNOWN]],
    ["is not named, by a host that takes none", []],
  ])("that is refused and %s is left out, and the others stay", async (how, taken) => {
    refusing((request) => {
      const unknown = flagsIn(request).filter((flag) => !taken.includes(flag))
      const named = `Unexpected value(s) \`${unknown.join("`, `")}\` for the \`anthropic-beta\` header. Please consult our documentation.`
      return unknown.length > 0 && (how === "is named" ? named : "invalid beta flag")
    })
    const headers = {
      "anthropic-beta": `${KNOWN}, claude-code-20250219,new-2027-01-01,advanced-tool-use-2025-11-20`,
    }
    const askClaude = () =>
      ask("/v1/messages", { model: `anthropic/${how}`, messages, max_tokens: 9 }, headers)
    expect((await askClaude()).status).toBe(200)
    const { sent, losses } = await askClaude()
    expect(sent.map(flagsIn)).toEqual([taken])
    expect(losses).toContainEqual({ path: "anthropic-beta", action: "ignored", code: "unsupported-field" })
  })
})

test.each([
  ["/api/chat", { messages, think: true, stream: false }],
  ["/v1/messages", { messages, max_tokens: 9, thinking: { type: "adaptive" } }],
  ["/v1/chat/completions", { messages, reasoning: { enabled: true } }],
])("a wish to think at %s, with no effort, makes Mistral think", async (path, body) => {
  refusing(() => undefined)
  const { sent } = await ask(path, { model: "mistral/mistral-small-2603", ...body })
  expect(sent.map((request) => request.body.reasoning_effort)).toEqual(["high"])
})

test.each(["google", "anthropic", "deepseek", "xai", "ollama"])(
  "%s gets a type for parameters that are {}",
  async (name) => {
    refusing(() => undefined)
    const tools = [{ type: "function", function: { name: "now", parameters: {} } }]
    const declared = [{ functionDeclarations: [{ name: "now", parameters: {} }] }]
    const contents = [{ parts: [{ text: "Hi" }] }]
    for (const { sent } of [
      await ask("/v1/chat/completions", { model: `${name}/m`, messages, tools }),
      await ask(`/v1beta/models/${name}/m:generateContent`, { contents, tools: declared }),
    ])
      expect(sent[0].text).toContain('{"properties":{},"type":"object"}')
  },
)

test.each([
  ["/v1/responses", { instructions: "Rules" }],
  ["/v1/responses", { instructions: "Rules", input: [] }],
  ["/v1/responses", { instructions: "Rules", input: "" }],
  ["/v1/chat/completions", { messages: [{ role: "developer", content: "Rules" }] }],
  [
    "/v1/chat/completions",
    {
      messages: [
        { role: "system", content: "Rules" },
        { role: "user", content: "" },
      ],
    },
  ],
  ["/v1/messages", { system: "Rules", max_tokens: 9, messages: [{ role: "user", content: [] }] }],
  ["/api/chat", { messages: [{ role: "system", content: "Rules" }], stream: false }],
])("instructions and no message, as %s %j, reach Gemini with contents", async (path, body) => {
  refusing(() => undefined)
  const { status, sent } = await ask(path, { model: "google/gemini-2.5-flash", ...body })
  expect([status, sent.length]).toEqual([200, 1])
  expect(sent[0].body).toMatchObject({
    systemInstruction: { parts: [{ text: "Rules" }] },
    contents: [{ role: "user" }],
  })
})

test("texts that together pass OpenAI's limit of tokens are embedded in batches, in order", async () => {
  provider.reply = (response, { body }) =>
    response.end(
      JSON.stringify({ data: body.input.map((text, index) => ({ index, embedding: [text.length] })) }),
    )
  const input = Array.from({ length: 40 }, (_, at) => "x".repeat(20_000 + at))
  const { body, sent } = await ask("/v1/embeddings", { model: "openai/text-embedding-3-small", input })
  expect(sent.map((request) => request.body.input.length)).toEqual([29, 11])
  expect(body.data.map(({ embedding }) => embedding[0])).toEqual(input.map(({ length }) => length))
})

describe("a vendor's id with no provider before it", () => {
  const table = (name, kind = `preset = "${name}"`, key = "KEY") =>
    `[providers.${name}]\n${kind}\nbase_url = "${provider.url}/${name}/v1"\napi_key_env = "${key}"\n`
  async function answeredBy(toml, model = "gpt-4o", headers = {}) {
    refusing(() => undefined)
    const { json } = await serveLibrary(toml, { KEY: "dummy-key", MINE: "a-key-of-my-own-0123456789" })
    const { status } = await json("/v1/chat/completions", { model, messages }, headers)
    return status === 200 ? provider.last.path.split("/")[1] : status
  }
  const others = table("groq") + table("lab", 'protocol = "openai-chat"')

  test("goes to the only provider that has it and has a key", async () => {
    expect(await answeredBy(others + table("openai") + table("azure", undefined, "UNSET"))).toBe("openai")
    expect(provider.last.body.model).toBe("gpt-4o")
  })

  test("is not found if two have it, or none", async () => {
    expect([await answeredBy(table("openai") + table("azure")), await answeredBy(others)]).toEqual([404, 404])
  })

  test("gives way to an alias, and obeys a key's list of models", async () => {
    const mine = `${others}${table("openai")}[models.mine]\nprovider = "lab"\n`
    expect(await answeredBy(`${mine}aliases = ["gpt-*"]`)).toBe("lab")
    const limited = `${mine}[[keys]]\nname = "a"\nkey_env = "MINE"\nmodels = ["mine"]`
    expect(await answeredBy(limited, "gpt-4o", { authorization: "Bearer a-key-of-my-own-0123456789" })).toBe(
      403,
    )
  })
})
