import { readdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { parseConfig } from "../../src/config/config.js"
import { applyFlags } from "../../src/config/flags.js"
import { PRESETS } from "../../src/config/presets.js"
import { anthropic, collect, gemini, ollama, openai } from "../support/clients.js"
import { scratchFolder } from "../support/processes.js"
import { chatAnswer, scriptedProvider, TURNS } from "../support/provider.js"
import { dragoman, run, serve } from "../support/server.js"

const provider = await scriptedProvider()
const PROVIDER = `[providers.p]\nprotocol = "openai-chat"\nbase_url = "${provider.url}/v1"\n`
const messages = [{ role: "user", content: "Hi" }]

test.each([
  ["[server]\nprot = 1", "server.prot: unknown key; did you mean port?"],
  ['[server]\nport = "80"', "server.port: expected number"],
  ["server = 1", "server: expected a table"],
  ['[search]\nengine = "brave"\nresult = 1', "search.result: unknown key; did you mean results?"],
  ['[search]\nengine = "searxng"\nbase_url = "http://a:b@c"', "search.base_url: must not hold a password"],
  ['[[keys]]\nname = "a"\nkey_env = "A"\nadmn = true', "keys[0].admn: unknown key; did you mean admin?"],
  ['[[keys]]\nname = "a"\nkey_env = "A"\nmodels = ""', "keys[0].models: must not be empty"],
  ["[sever]", "sever: unknown key"],
  ["version = 2", "version: this release reads format 1 only"],
  ["[server\n", "line 1, column 8"],
  ['[models.a]\ngguf = "C:\\models\\a.gguf"', "single quotes"],
  ["[models.a]\ngguf = “a.gguf”", "straight quotes"],
  ["[server]\nport\u00a0= 1", "a space that is not a plain one"],
  ["[server]\rport = 1\r", "line endings"],
  ["```toml\n[server]\n```", "Markdown fence"],
  ["[models.a]\ncontext = 1", "models.a.gguf: is required"],
  ['[models.qwen3.5]\ngguf = "a"', '[models."qwen3.5"]'],
  ['[models.a]\nprovider = "q"', "models.a.provider: there is no [providers.q]"],
  [
    '[models.a]\ngguf = "a"\naliases = ["x"]\n[models.b]\ngguf = "b"\naliases = ["x"]',
    'models.b.aliases: "x" is already an alias of a',
  ],
  ['[providers.p]\nprotocol = "openai"', "providers.p.protocol: expected one of"],
  ['[providers.p]\nprotocol = "ollama"\nbase_url = "localhost:11434"', "providers.p.base_url: must be a URL"],
  ['[providers.p]\npreset = "vllm"\nbase_url = ["http://a", "b"]', "providers.p.base_url[1]: must be a URL"],
  ['[models.a]\ngguf = "a"\nfallback_on = ["rate_limit"]', "models.a.fallback_on[0]: expected one of"],
  ['[server]\nallowed_origins = ["chat.example"]', "server.allowed_origins[0]: must be a scheme and a host"],
  ['[timeouts]\nidle = "30s"', "timeouts.idle: expected number"],
  ["[limits]\nbody = 1", "limits.body: unknown key; the keys here are body_mb"],
  [
    '[providers.p]\npreset = "groq"\napi_key_env = "gsk-123"',
    "providers.p.api_key_env: must be the name of an environment variable",
  ],
])("%j names its file, key and reason", (toml, expected) => {
  expect(() => parseConfig(toml, "my.toml", {})).toThrow(/^my.toml: /)
  expect(() => parseConfig(toml, "my.toml", {})).toThrow(expected)
})

test.each([
  ["openai-chat", "http://h/v1/chat/completions/", "http://h/v1"],
  ["anthropic", "http://h/v1/", "http://h/"],
  ["gemini", "http://h/v1beta", "http://h/"],
  ["ollama", "http://h/api", "http://h/"],
])("a base URL of %s may be pasted as %s", (protocol, pasted, meant) => {
  expect(
    parseConfig(`[providers.p]\nprotocol = "${protocol}"\nbase_url = "${pasted}"`, "", {}).providers.get("p")
      .baseUrls,
  ).toEqual([meant])
})

test("flags beat the environment, which beats the file", () => {
  const port = (flags, env) => {
    const config = parseConfig("[server]\nport = 1", "", env)
    applyFlags(config, flags, env)
    return config.server.port
  }
  expect([
    port({}, {}),
    port({}, { DRAGOMAN_PORT: "2" }),
    port({ port: "3" }, { DRAGOMAN_PORT: "2" }),
  ]).toEqual([1, 2, 3])
  expect(() => port({}, { DRAGOMAN_PORT: "http" })).toThrow('DRAGOMAN_PORT: "http" is not a port')
})

test("a file with a BOM and CRLF works, one in UTF-16 says why not, and one in the working directory is never read", async () => {
  expect((await (await serve(`\uFEFF${PROVIDER.replaceAll("\n", "\r\n")}`)).json("/health")).status).toBe(200)
  const folder = scratchFolder()
  writeFileSync(join(folder, "dragoman.toml"), Buffer.from(`\uFEFF${PROVIDER}`, "utf16le"))
  expect(await run(["serve"], { home: folder })).toMatchObject({
    code: 1,
    output: expect.stringMatching(/^dragoman: .*dragoman.toml: is not UTF-8/),
  })
  const program = dragoman(["serve", "--port", "0", "--provider", "ollama"], { cwd: folder })
  await program.until(() => program.output.includes("listening"))
})

describe("model names", async () => {
  const model = (name, aliases) =>
    `[models.${name}]\nprovider = "p"\nmodel = "real-${name}"\ncontext = 1000\naliases = ${JSON.stringify(aliases)}\n`
  const server = await serve(
    `[server]\ndefault_model = "b"\n${PROVIDER}${model("a", ["*", "b"])}${model("b", ["claude-*"])}${model("c", ["claude-*-haiku*", "p/x"])}`,
  )

  test.each([
    ["b", "real-b"],
    ["p/x", "x"],
    ["p/vendor/y", "vendor/y"],
    ["claude-3-haiku-1", "real-c"],
    ["claude-opus", "real-b"],
    ["anything", "real-a"],
    [undefined, "real-b"],
  ])("%s reaches %s, and the reply echoes it", async (asked, sent) => {
    provider.reply = chatAnswer()
    const { body, headers } = await server.json("/v1/chat/completions", { model: asked, messages })
    expect([provider.last.body.model, body.model, headers.get("x-dragoman-backend")]).toEqual([
      sent,
      asked ?? "b",
      `p/${sent}`,
    ])
  })

  test("a wildcard never serves embeddings", async () => {
    expect((await server.json("/v1/embeddings", { model: "anything", input: "x" })).status).toBe(404)
  })

  test("each SDK lists them in its own way", async () => {
    const names = ["a", "b", "c"]
    expect((await collect(openai(server.url).models.list())).map(({ id }) => id)).toEqual(names)
    expect(await collect(anthropic(server.url).models.list())).toMatchObject(
      names.map((id) => ({ id, type: "model", max_input_tokens: 1000 })),
    )
    expect((await collect(gemini(server.url).models.list())).map(({ name }) => name)).toEqual(
      names.map((name) => `models/${name}`),
    )
    expect((await ollama(server.url).list()).models.map(({ name }) => name)).toEqual(names)
    expect((await ollama(server.url).show({ model: "a" })).model_info["unknown.context_length"]).toBe(1000)
  })
})

test("--upstream needs no file, passes any name through, and downloads nothing", async () => {
  const server = await serve("", {
    args: ["--upstream", provider.url, "--protocol", "anthropic", "--api-key-env", "K"],
    env: { K: "secret" },
  })
  provider.reply = TURNS.anthropic
  await server.json(
    "/v1/messages",
    { model: "any/name", messages },
    { "anthropic-beta": "b-1", "x-other": "1" },
  )
  expect(provider.last).toMatchObject({
    path: "/v1/messages",
    body: { model: "any/name" },
    headers: { "x-api-key": "secret", "anthropic-beta": "b-1" },
  })
  expect(provider.last.headers["x-other"]).toBeUndefined()
  provider.models = { data: [{ id: "theirs" }] }
  expect((await ollama(server.url).list()).models).toMatchObject([{ name: "theirs" }])
  expect(readdirSync(server.home)).not.toContain("models")
})

const KEYED_PRESETS = Object.entries(PRESETS).filter(([, { cloud }]) => !cloud)

test.each(KEYED_PRESETS)("the preset %s needs only its key", (name, { base_url, api_key_env }) => {
  const env = api_key_env ? { [api_key_env]: "k" } : {}
  const config = parseConfig("", "", env)
  applyFlags(
    config,
    { provider: name, upstream: base_url ? undefined : "https://account.example/openai/v1" },
    env,
  )
  expect(config.providers.get(config.passThrough)).toMatchObject({ issuer: name, apiKey: api_key_env && "k" })
})

test("strict mode refuses a loss of meaning before the provider is called, but not a lost hint", async () => {
  const server = await serve(`[server]\nstrict = true\n${PROVIDER}`)
  const before = provider.requests.length
  const refused = await server.json("/v1/messages", { model: "p/m", messages, top_k: 3 })
  expect([refused.status, refused.body.error.message, provider.requests.length]).toEqual([
    400,
    expect.stringContaining("top_k"),
    before,
  ])
  provider.reply = chatAnswer()
  expect(
    await server.json("/v1/messages", { model: "p/m", messages, cache_control: { type: "ephemeral" } }),
  ).toMatchObject({
    status: 200,
    losses: [{ path: "cache_control", action: "ignored", code: "cache-hint" }],
  })
})

test("dragoman translate writes the request, and its losses apart", async () => {
  const args = ["translate", "--from", "openai-chat", "--to", "anthropic"]
  const { code, stdout, output } = await run(args, {
    input: `\uFEFF${JSON.stringify({ model: "m", messages, seed: 1 })}`,
  })
  expect([code, JSON.parse(stdout).messages]).toEqual([
    0,
    [{ role: "user", content: [{ type: "text", text: "Hi" }] }],
  ])
  expect(output.replace(stdout, "")).toBe("dropped seed (unsupported-setting)\n")
  expect(await run(args, { input: "{}" })).toMatchObject({
    code: 1,
    output: expect.stringContaining("standard input: messages: is required"),
  })
})

test("the library has these exports and no others, and translates a whole exchange", async () => {
  const library = await import("dragoman")
  const adapters = [
    "AnthropicAdapter",
    "BaseAdapter",
    "GeminiAdapter",
    "OllamaAdapter",
    "OpenAIChatAdapter",
    "OpenAIResponsesAdapter",
  ]
  expect(Object.keys(library).sort()).toEqual(
    [
      ...adapters,
      "Losses",
      "ProxyError",
      "createApp",
      "fold",
      "ExactNumber",
      "parseWireJson",
      "stringifyJson",
    ].sort(),
  )
  const [client, upstream, losses] = [
    new library.OpenAIChatAdapter(),
    new library.AnthropicAdapter(),
    new library.Losses(),
  ]
  const request = client.parseRequest({ body: { model: "m", messages } }, losses)
  expect(upstream.formatRequest(request, { model: "m" }, losses).path).toBe("/v1/messages")
  const reply = client.formatResponse(
    upstream.parseResponse(TURNS.anthropic, request, { model: "m" }),
    request,
    { losses },
  )
  expect(reply.choices[0].message.content).toBe("Checking.")
})
