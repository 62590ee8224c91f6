import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { parse } from "smol-toml"
import { afterEach, expect, test, vi } from "vitest"
import { convertLiteLlm } from "../../src/cli/init/litellm/index.js"
import { createApp } from "../../src/library.js"
import { scratchFolder } from "../support/processes.js"
import { chatAnswer, scriptedProvider, TURNS } from "../support/provider.js"
import { run } from "../support/server.js"

afterEach(() => vi.unstubAllEnvs())

function saved(yaml, others = {}) {
  const folder = scratchFolder()
  for (const [name, text] of Object.entries({ "config.yaml": yaml, ...others }))
    writeFileSync(join(folder, name), text)
  return join(folder, "config.yaml")
}

/** Every conversion must also load, once its variables are set. */
async function convert(yaml, others) {
  const { text, notes } = await convertLiteLlm(saved(yaml, others))
  createApp({
    config: text,
    env: new Proxy({ AWS_REGION: "us-east-1" }, { get: (_, name) => `value-of-${name}` }),
  })
  return { text, notes, ...parse(text) }
}

const deployment = (name, params, info = {}) =>
  `  - ${JSON.stringify({ model_name: name, litellm_params: params, model_info: info })}\n`
const listOf = (...deployments) => `model_list:\n${deployments.join("")}`

test.each([
  [{ model: "gpt-4.1" }, "gpt-4.1", { preset: "openai" }],
  [
    { model: "anthropic/claude-x", api_key: "os.environ/ANTHROPIC_API_KEY" },
    "claude-x",
    { preset: "anthropic" },
  ],
  [{ model: "gemini/gemini-x", api_key: "os.environ/G" }, "gemini-x", { preset: "google", api_key_env: "G" }],
  [
    { model: "openrouter/vendor/m", extra_headers: { "X-Title": "T" } },
    "vendor/m",
    { preset: "openrouter", headers: { "X-Title": "T" } },
  ],
  [
    { model: "openai/org/m", api_base: "http://gpu:8000/v1", api_key: "none" },
    "org/m",
    { protocol: "openai-chat", base_url: "http://gpu:8000/v1" },
  ],
  [
    { model: "m", custom_llm_provider: "ollama_chat", api_base: "http://gpu:11434" },
    "m",
    { preset: "ollama", base_url: "http://gpu:11434" },
  ],
  [
    { model: "azure/eu", api_base: "https://a.example/", api_version: "2024-02-01" },
    "eu",
    { preset: "azure", base_url: "https://a.example/openai/v1", api_key_env: "AZURE_API_KEY" },
  ],
  [
    {
      model: "bedrock/converse/us.x-v1:0",
      aws_region_name: "us-west-2",
      aws_access_key_id: "os.environ/AWS_ACCESS_KEY_ID",
    },
    "us.x-v1:0",
    { preset: "bedrock", region: "us-west-2" },
  ],
  [
    {
      model: "vertex_ai/claude-x@1",
      vertex_project: "p",
      vertex_location: "us-east5",
      vertex_credentials: "os.environ/SA",
    },
    "claude-x@1",
    { preset: "vertex", project: "p", location: "us-east5", credentials_env: "SA" },
  ],
])("%j is converted whole", async (params, id, table) => {
  const { providers, models, notes } = await convert(listOf(deployment("my.model:1", params)))
  const { provider, model } = models["my.model:1"]
  expect([model, providers[provider], notes]).toEqual([id, table, []])
})

test.each([
  [
    "openai/m",
    { OPENAI_API_BASE: "http://gpu/v1", OPENAI_API_KEY: "k" },
    "",
    { protocol: "openai-chat", api_key_env: "OPENAI_API_KEY" },
  ],
  [
    "gpt-4o",
    { OPENAI_BASE_URL: "http://gpu/v1", OPENAI_API_BASE: "http://other" },
    "",
    { protocol: "openai-chat" },
  ],
  ["openai/m", {}, "environment_variables: {OPENAI_API_BASE: 'http://gpu/v1'}", { protocol: "openai-chat" }],
  ["openai/m", {}, "litellm_settings: {api_base: 'http://gpu/v1'}", { protocol: "openai-chat" }],
  ["anthropic/m", { ANTHROPIC_API_BASE: "http://gpu/v1" }, "", { preset: "anthropic" }],
  ["hosted_vllm/m", { HOSTED_VLLM_API_BASE: "http://gpu/v1" }, "", { preset: "vllm" }],
  ["os.environ/MODEL", { MODEL: "groq/m", GROQ_API_BASE: "http://gpu/v1" }, "", { preset: "groq" }],
])("%s with %j %s keeps the address that LiteLLM calls", async (model, variables, more, table) => {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value)
  const { providers, models } = await convert(listOf(deployment("a", { model })) + more)
  expect(providers[models.a.provider]).toMatchObject({ ...table, base_url: "http://gpu/v1" })
})

test.each(["", "/gateway", "/gateway/v1", "/v1beta", "/v1alpha"])(
  "Gemini's api_base %j is called as LiteLLM calls it",
  async (path) => {
    const provider = await scriptedProvider()
    provider.reply = TURNS.gemini
    const { text } = await convert(
      listOf(deployment("a", { model: "gemini/m", api_base: provider.url + path })),
    )
    const body = JSON.stringify({ model: "a", messages: [{ role: "user", content: "Hi" }] })
    await createApp({ config: text, env: { GEMINI_API_KEY: "k" } }).request("/v1/chat/completions", {
      method: "POST",
      body,
    })
    expect(provider.last.path).toBe(`${path}/models/m:generateContent`)
  },
)

test("a name, a number and a location are read from variables, and what cannot be served is named", async () => {
  const variables = { NAME: "a", WARMTH: "0.5", VERTEXAI_PROJECT: "p", VERTEXAI_LOCATION: "eu" }
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value)
  const { providers, models, notes } = await convert(
    listOf(
      deployment("os.environ/NAME", { model: "vertex_ai/gemini/123", temperature: "os.environ/WARMTH" }),
      deployment("b", { model: "os.environ/NOT_SET_HERE" }),
      deployment("c", { model: "bedrock/amazon.titan-embed-text-v2:0", aws_region_name: "us-east-1" }),
      deployment("d", { model: "bedrock/x", aws_region_name: "us-east-1" }, { mode: "embedding" }),
      deployment("e", { model: "vertex_ai/m", api_base: "http://proxy/one-model" }),
    ),
  )
  expect([providers, models]).toEqual([
    { vertex: { preset: "vertex", project: "p", location: "eu" } },
    { a: { provider: "vertex", model: "123", defaults: { temperature: 0.5 } } },
  ])
  const expected = [
    /^b: .*NOT_SET_HERE/,
    /^c: .*left out.*chat models/,
    /^d: .*left out.*chat models/,
    /^e: .*api_base/,
  ]
  expect(notes).toEqual(expected.map((pattern) => expect.stringMatching(pattern)))
})

test("deployments of one name become a list of keys, a pool or fallbacks", async () => {
  const { providers, models, notes } = await convert(
    listOf(
      ...["A", "B"].map((key) => deployment("keys", { model: "groq/m", api_key: `os.environ/${key}` })),
      ...["a", "b"].map((host) =>
        deployment("pool", { model: "hosted_vllm/m", api_base: `http://${host}/v1` }),
      ),
      deployment("mixed", { model: "anthropic/late", order: 2 }),
      deployment("mixed", { model: "openai/early", order: 1 }),
      deployment("mixed-2", { model: "openai/taken" }),
    ),
  )
  expect([providers.groq.api_key_env, providers.vllm.base_url]).toEqual([
    ["A", "B"],
    ["http://a/v1", "http://b/v1"],
  ])
  expect(models).toMatchObject({
    mixed: { model: "early", fallback: ["mixed-3"] },
    "mixed-2": { provider: "openai", model: "taken" },
    "mixed-3": { model: "late" },
  })
  expect(notes).toEqual([expect.stringMatching(/^mixed: .*not balanced/)])
})

test("fallbacks, aliases, wildcards, prices and settings carry over, from a file as Windows saves it", async () => {
  const yaml = `include: [more.yaml]
credential_list:
  - {credential_name: team, credential_values: {api_key: os.environ/TEAM}}
model_list:
  - model_name: smart
    litellm_params: &base
      model: anthropic/a
      litellm_credential_name: team
      temperature: "0.2"
    model_info: {max_input_tokens: 9000, input_cost_per_token: "0.000003", output_cost_per_token: 1.5e-5}
  - model_name: "claude-*"
    litellm_params: {<<: *base, model: anthropic/b}
  - {model_name: "cloud/*", litellm_params: {model: "openai/*"}}
litellm_settings:
  num_retries: 3
  default_fallbacks: [cheap]
router_settings:
  model_group_alias: {best: smart}
  fallbacks: [{smart: [cloud/gpt-5, cheap]}]
  context_window_fallbacks: [{best: ["claude-*"]}]
general_settings:
`
  const more = { "more.yaml": listOf(deployment("cheap", { model: "deepseek/c" })) }
  const { server, providers, models, notes } = await convert(`\uFEFF${yaml.replaceAll("\n", "\r\n")}`, more)
  const defaults = { temperature: 0.2 }
  expect([server, providers.cloud, providers.anthropic.api_key_env, notes]).toEqual([
    { retries: 3 },
    { preset: "openai" },
    "TEAM",
    [],
  ])
  expect(models).toEqual({
    smart: {
      provider: "anthropic",
      model: "a",
      context: 9000,
      price: { input: 3, output: 15 },
      defaults,
      aliases: ["best"],
      fallback: ["cloud/gpt-5", "cheap"],
      route: { long: "claude-any" },
    },
    "claude-any": { provider: "anthropic", model: "b", defaults, aliases: ["claude-*"], fallback: ["cheap"] },
    cheap: { provider: "deepseek", model: "c" },
  })
})

test("half a price is not taken for a whole one, and a key in the file gets a variable that no other has", async () => {
  const info = { input_cost_per_token: 1e-6 }
  const { providers, models, notes } = await convert(
    listOf(
      deployment("chat", { model: "groq/a", api_key: "gsk-in-the-file" }, info),
      deployment(
        "vectors",
        { model: "groq/b", api_key: "os.environ/GROQ_KEY" },
        { ...info, mode: "embedding" },
      ),
    ),
  )
  expect([models.chat.price, models.vectors.price]).toEqual([undefined, { input: 1, output: 0 }])
  expect(Object.values(providers).map(({ api_key_env }) => api_key_env)).toEqual(["GROQ_KEY_2", "GROQ_KEY"])
  expect(notes[0]).toMatch(/^chat: its price was not converted/)
})

test("a value that the configuration refuses is named", async () => {
  const { notes } = await convertLiteLlm(
    saved(listOf(deployment("a", { model: "groq/a", temperature: "warm" }, { max_input_tokens: -1 }))),
  )
  expect(notes).toEqual([
    "a: not converted: temperature",
    expect.stringMatching(/needs an edit.*models\.a\.context/),
  ])
})

test("what is not converted is named, and no secret is copied", async () => {
  const { text, notes, keys } = await convert(`${listOf(
    deployment("a", {
      model: "openai/a",
      api_key: "sk-SECRET-1",
      rpm: 60,
      extra_headers: { Authorization: "SECRET" },
    }),
    deployment("b", { model: "replicate/b" }),
    deployment("c", { model: "azure/c", api_base: "os.environ/NOT_SET_HERE" }),
    deployment("d", { model: "openai/whisper-1" }, { mode: "audio_transcription" }),
    deployment("e", { model: "bedrock/e", aws_secret_access_key: "SECRET", aws_region_name: "us-east-1" }),
    deployment("f\n[evil]", { model: "openai/f", api_base: "http://user:SECRET@host" }),
  )}litellm_settings: {fallbacks: [{a: [b]}], success_callback: [langfuse], content_policy_fallbacks: [{a: [e]}]}
general_settings: {master_key: sk-SECRET-2, database_url: "postgres://u:SECRET@db"}
guardrails: [{}]`)
  expect(text).not.toContain("SECRET-")
  expect(text.replace("AWS_SECRET_ACCESS_KEY", "")).not.toContain("SECRET")
  expect(keys).toEqual([{ name: "master", key_env: "MASTER_KEY", admin: true }])
  const expected = [
    /^a: .*header Authorization/,
    /^a: not converted: rpm$/,
    /^b: .*left out.*"replicate"/,
    /^c: .*NOT_SET_HERE/,
    /^d: .*audio_transcription/,
    /^e: put its aws_secret_access_key in/,
    /^f \[evil\]: .*password/,
    /^a: put its api_key in the variable OPENAI_KEY$/,
    /^a: its fallback b was left out/,
    /^database_url: /,
    /^master_key: /,
    /^settings: not converted: success_callback, content_policy_fallbacks, guardrails$/,
  ]
  expect(notes).toEqual(expected.map((pattern) => expect.stringMatching(pattern)))
})

test.each([
  ["", "is not LiteLLM's configuration"],
  ["model_list: [", "is not valid YAML"],
  ["a: *missing", "is not valid YAML"],
  ["port: 4000", "model_list: is required"],
  ["model_list: [{model_name: a}]", "model_list[0].litellm_params: is required"],
  ["include: gone.yaml", "gone.yaml: no such file"],
  [
    listOf(deployment("a", { model: "unknown" })),
    'no model could be converted.\na: a deployment was left out: "unknown" names no provider',
  ],
])("%j is refused", async (yaml, words) => {
  await expect(convertLiteLlm(saved(yaml))).rejects.toThrow(words)
})

test("init --from-litellm writes a file whose fallback works, and replaces none unasked", async () => {
  const provider = await scriptedProvider()
  provider.reply = (response, { body }) =>
    body.model === "down" ? response.writeHead(503).end() : response.end(chatAnswer())
  const params = (id) => ({ model: `openai/${id}`, api_base: "os.environ/BASE", api_key: "os.environ/KEY" })
  const yaml = `${listOf(deployment("main", { ...params("down"), tpm: 9 }), deployment("spare", params("up")))}router_settings: {num_retries: 0, fallbacks: [{main: [spare]}]}`
  const home = scratchFolder()
  const init = (...flags) =>
    run(["init", "--from-litellm", saved(yaml), ...flags], { home, env: { BASE: `${provider.url}/v1` } })
  const printed = await init("--print")
  expect(existsSync(join(home, "dragoman.toml"))).toBe(false)
  expect(await init()).toMatchObject({ code: 0, output: expect.stringContaining("main: not converted: tpm") })
  expect(await init()).toMatchObject({ code: 1, output: expect.stringContaining("exists already") })
  const config = readFileSync(join(home, "dragoman.toml"), "utf8")
  expect(config).toBe(printed.stdout)
  const body = JSON.stringify({ model: "main", messages: [{ role: "user", content: "Hi" }] })
  const reply = await createApp({ config, env: { KEY: "k" } }).request("/v1/chat/completions", {
    method: "POST",
    body,
  })
  expect([(await reply.json()).choices[0].message.content, provider.last.headers.authorization]).toEqual([
    "Hello",
    "Bearer k",
  ])
})
