import { describe, expect, test } from "vitest"
import { findModel } from "../../src/catalog/index.js"
import { serveLibrary } from "../support/library-app.js"
import { chatAnswer, sse } from "../support/provider.js"
import { ANSWER, answeringProvider, serveVendors } from "../support/strict/vendors.js"

const messages = [{ role: "user", content: "Hi" }]
const chat = (server, model, body = {}) => server.json("/v1/chat/completions", { model, messages, ...body })

async function start(options = {}, models = undefined) {
  const provider = Object.assign(await answeringProvider(), { models })
  return { provider, server: await serveVendors(provider, options) }
}

describe("the catalogue", () => {
  const at = (preset, id) => findModel({ preset, protocol: "anthropic" }, id)

  test.each([
    ["anthropic", "claude-opus-5-5-20270101", "claude-opus-5-5"],
    ["vertex", "claude-sonnet-4-6@20270101", "claude-sonnet-4-6"],
    [
      "bedrock",
      "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-5",
      "us.anthropic.claude-sonnet-5",
    ],
    ["openrouter", "anthropic/claude-sonnet-5:nitro", "anthropic/claude-sonnet-5"],
  ])("at %s, %s is %s", (preset, id, known) => {
    expect(at(preset, id)).toEqual({
      ...at(preset, known),
      price: expect.objectContaining({ input: at(preset, known).price.input }),
    })
  })

  test.each([
    ["anthropic", "claude-sonnet-9", { thinking: "effort", prefill: false }],
    ["anthropic", "claude-haiku-4-6", { thinking: "budget" }],
    ["bedrock", "eu.anthropic.claude-opus-9-v1:0", { thinking: "effort" }],
    ["openai", "gpt-9-nova", { rejects_while_thinking: expect.arrayContaining(["temperature"]) }],
    ["google", "gemini-2.5-pro-preview-06-05", { min_budget: 128 }],
  ])("at %s, the unknown %s is taken to be like its family, at no known price", (preset, id, quirks) => {
    expect(at(preset, id)).toMatchObject({ quirks })
    expect(at(preset, id).price).toBeUndefined()
  })

  test("a gateway gets a vendor's limits and not its prices, and other names match nothing", () => {
    expect(at(undefined, "claude-haiku-4-5")).toMatchObject({ context: 200_000, price: undefined })
    for (const id of ["gpt-oss-20b", "my-model", "constructor", ""])
      expect(findModel({ protocol: "openai-chat" }, id), id).toBeUndefined()
    expect(at("vllm", "claude-haiku-4-5")).toBeUndefined()
  })

  test("clients are told its windows and capabilities, and the user's own settings win", async () => {
    const toml = `[models.a]\nprovider = "anthropic"\nmodel = "claude-haiku-4-5"
      [models.b]\nprovider = "groq"\nmodel = "openai/gpt-oss-120b"\ncontext = 5000
      [models.c]\nprovider = "anthropic"\nmodel = "claude-sonnet-5"\nquirks = { rejects = [] }`
    const { provider, server } = await start({ toml })
    expect((await server.json("/v1/models")).body.data.map(({ meta }) => meta.n_ctx)).toEqual([
      200_000, 5000, 1_000_000,
    ])
    expect((await server.json("/api/show", { model: "groq/openai/gpt-oss-120b" })).body).toMatchObject({
      parameters: "num_ctx 131072",
      capabilities: ["completion", "tools", "thinking"],
    })
    await chat(server, "c", { temperature: 0.5, reasoning_effort: "none" })
    expect(provider.requests[0].body.temperature).toBe(0.5)
  })
})

describe("a provider's own list", () => {
  test.each([
    [
      "anthropic",
      { data: [{ id: "claude-haiku-4-5", max_input_tokens: 7000, max_tokens: 300 }] },
      "claude-haiku-4-5",
    ],
    ["google", { models: [{ name: "models/new", inputTokenLimit: 7000, outputTokenLimit: 300 }] }, "new"],
    ["groq", { data: [{ id: "new", context_window: 7000, max_completion_tokens: 300 }] }, "new"],
    [
      "openrouter",
      { data: [{ id: "a/new", context_length: 7000, top_provider: { max_completion_tokens: 300 } }] },
      "a/new",
    ],
  ])(
    "at %s is asked for once, in the background, and believed before the catalogue",
    async (name, models, id) => {
      const { provider, server } = await start({}, models)
      await chat(server, `${name}/${id}`)
      await expect.poll(() => provider.questions.length).toBe(1)
      expect((await server.json(`/v1/models/${name}/${id}`)).body.meta.n_ctx).toBe(7000)
      await chat(server, `${name}/${id}`, { max_tokens: 5000 })
      expect([provider.last.text.match(/okens":(\d+)/)[1], provider.questions.length]).toEqual(["300", 1])
    },
  )

  test("is shown to clients with list_models, also if it is a bare array", async () => {
    const provider = Object.assign(await answeringProvider(), {
      models: [{ id: "a/b", context_length: 7000 }],
    })
    const table = `[providers.t]\npreset = "together"\nbase_url = "${provider.url}/v1"\nlist_models = true`
    const server = await serveLibrary(table, { TOGETHER_API_KEY: "dummy-key" })
    expect((await server.json("/v1/models")).body.data).toMatchObject([
      { id: "t/a/b", meta: { n_ctx: 7000 } },
    ])
  })
})

describe("Ollama", () => {
  const shown = {
    capabilities: ["completion"],
    model_info: { "general.architecture": "llama", "llama.context_length": 40_000 },
  }
  const saying = (words) => ({
    messages: [{ role: "user", content: "word ".repeat(words) }],
    reasoning_effort: "high",
  })

  test("is told a window that holds the prompt, in few sizes, and never to cut or to think where it cannot", async () => {
    const { provider, server } = await start({}, shown)
    for (const words of [10, 6000, 10, 50_000]) await chat(server, "ollama/m", saying(words))
    expect(provider.requests.map(({ body }) => [body.options.num_ctx, body.truncate, body.think])).toEqual(
      [8192, 16_384, 16_384, 40_000].map((window) => [window, false, undefined]),
    )
    expect(provider.last.body.shift).toBe(false)
    expect(provider.questions).toMatchObject([{ path: "/api/show", body: { model: "m" } }])
  })

  test("cuts a text to embed only for a client that expects it", async () => {
    const { provider, server } = await start({}, shown)
    provider.reply = { embeddings: [[1]] }
    for (const path of ["/v1/embeddings", "/api/embed"])
      await server.json(path, { model: "ollama/m", input: "a" })
    expect(provider.requests.map(({ body }) => body.truncate ?? true)).toEqual([false, true])
  })

  test("gets a larger window if a prompt is longer than it looked, up to the model's own", async () => {
    const { provider, server } = await start({}, shown)
    provider.reply = { status: 400, body: { error: "the input length exceeds the context length" } }
    expect((await chat(server, "ollama/m")).body.error.code).toBe("context_length_exceeded")
    expect(provider.requests.map(({ body }) => body.options.num_ctx)).toEqual([8192, 16_384, 32_768, 40_000])
  })
})

describe("a request", async () => {
  const { provider, server } = await start()

  test("for openrouter/auto reaches OpenRouter under that name", async () => {
    await chat(server, "openrouter/auto")
    expect(provider.last.body.model).toBe("openrouter/auto")
  })

  test.each([{ stop: ["x"] }, { seed: 1 }, { n: 2 }])(
    "with %j goes to OpenAI's Chat route",
    async (settings) => {
      expect((await chat(server, "openai/gpt-4.1", settings)).losses).toEqual([])
      expect(provider.last).toMatchObject({ path: "/v1/chat/completions", body: settings })
      await chat(server, "openai/gpt-4.1")
      expect(provider.last.path).toBe("/v1/responses")
    },
  )

  test("that wants thinking asks Claude for its summary", async () => {
    await chat(server, "anthropic/claude-opus-5", { reasoning_effort: "high" })
    expect(provider.last.body.thinking).toEqual({ type: "adaptive", display: "summarized" })
  })

  test("for JSON is put in words to a model that has no JSON mode", async () => {
    const { losses } = await chat(server, "anthropic/claude-opus-5", {
      response_format: { type: "json_object" },
    })
    expect([provider.last.body.system[0].text, losses[0].code]).toEqual([
      expect.stringContaining("valid JSON"),
      "emulated",
    ])
  })

  test("for three answers becomes three, each with its own seed, whose usage adds up", async () => {
    provider.requests.length = 0
    const { body, losses } = await chat(server, "ollama/m", { n: 3, seed: 5 })
    expect(body.choices.map(({ index, message }) => [index, message.content])).toEqual(
      [0, 1, 2].map((at) => [at, ANSWER]),
    )
    expect(provider.requests.map((request) => request.body.options.seed).sort()).toEqual([5, 6, 7])
    expect([body.usage.prompt_tokens, losses]).toEqual([
      3000,
      [{ path: "n", action: "changed", code: "emulated" }],
    ])
  })

  test("for several answers stops them all when one fails", async () => {
    const open = new Set()
    provider.reply = (response) => {
      if (open.size === 2) return response.writeHead(403).end('{"error":{"message":"No."}}')
      open.add(response.on("close", () => open.delete(response)))
      response.write(sse({ choices: [{ delta: { content: "Begun" } }] }))
    }
    expect((await chat(server, "groq/m", { n: 3 })).status).toBe(403)
    await expect.poll(() => open.size).toBe(0)
  })

  test("to embed more texts than the provider takes is split, and keeps their order", async () => {
    provider.requests.length = 0
    provider.reply = (response, { body }) =>
      response.end(
        JSON.stringify({
          embeddings: body.requests.map(({ content }) => ({ values: [Number(content.parts[0].text)] })),
        }),
      )
    const input = Array.from({ length: 250 }, (_, at) => String(at))
    const { body } = await server.json("/v1/embeddings", { model: "google/gemini-embedding-001", input })
    expect(body.data.map(({ embedding }) => String(embedding))).toEqual(input)
    expect(provider.requests.map((request) => request.body.requests.length)).toEqual([100, 100, 50])
  })
})

test("a missing key stops only its provider, with an error that names the variable, and a fallback still serves", async () => {
  const provider = await answeringProvider()
  const server = await serveLibrary(`[providers.keyless]\npreset = "groq"\nbase_url = "${provider.url}/v1"
    [providers.open]\nprotocol = "openai-chat"\nbase_url = "${provider.url}/v1"
    [models.both]\nprovider = "keyless"\nfallback = ["open/m"]`)
  const refused = await chat(server, "keyless/m")
  expect([refused.status, refused.body.error.message, provider.requests]).toEqual([
    401,
    expect.stringContaining("GROQ_API_KEY is not set"),
    [],
  ])
  expect((await chat(server, "both")).headers.get("x-dragoman-backend")).toBe("open/m")
})

test("retry-after-ms is believed before Retry-After, and a long wait is left to the client", async () => {
  const provider = await answeringProvider()
  const server = await serveLibrary(
    `[providers.p]\nprotocol = "openai-chat"\nbase_url = "${provider.url}/v1"`,
  )
  const limiting = (headers) => (response) => {
    provider.reply = chatAnswer()
    response.writeHead(429, headers).end("{}")
  }
  provider.reply = limiting({ "retry-after-ms": "20", "retry-after": "60" })
  expect((await chat(server, "p/m")).status).toBe(200)
  provider.reply = limiting({ "retry-after-ms": "30500" })
  expect((await chat(server, "p/m")).headers.get("retry-after")).toBe("31")
})
