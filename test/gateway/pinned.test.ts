import { expect, test } from "vitest"
import { createApp } from "../../src/library.js"
import { anthropic, gemini, ollama, openai } from "../support/clients.js"
import { serveLibrary } from "../support/library-app.js"
import { PROTOCOLS, providersToml, scriptedProvider, TURNS } from "../support/provider.js"

const provider = await scriptedProvider()
const PINS =
  'defaults = { temperature = 1, top_p = 0.96 }\noverrides = { max_tokens = 30000, reasoning_effort = "high" }'
const server = await serveLibrary(
  `${providersToml(provider.url)}${PROTOCOLS.map((name) => `[models.${name}]\nprovider = "${name}"\n${PINS}\n`).join("")}
  [providers.router]
  protocol = "openai-chat"
  base_url = "${provider.url}/v1"
  headers = { X-Title = "Dragoman" }
  [models.merged]
  provider = "router"
  extra_body = { provider = { sort = "price" }, store = false }`,
)
const messages = [{ role: "user", content: "Hi" }]

/** Each client asks a provider of its own protocol for a low cap, little thinking and a top_p of 0.99. */
const SAME_PROTOCOL = {
  "openai-chat": [
    (model) =>
      openai(server.url).chat.completions.create({
        model,
        messages,
        top_p: 0.99,
        max_completion_tokens: 5,
        reasoning_effort: "low",
      }),
    { temperature: 1, top_p: 0.99, max_completion_tokens: 30000, reasoning_effort: "high" },
  ],
  "openai-responses": [
    (model) =>
      openai(server.url).responses.create({
        model,
        input: "Hi",
        top_p: 0.99,
        max_output_tokens: 50,
        reasoning: { effort: "low" },
      }),
    { temperature: 1, top_p: 0.99, max_output_tokens: 30000, reasoning: { effort: "high" } },
  ],
  anthropic: [
    (model) =>
      anthropic(server.url).messages.create({
        model,
        messages,
        top_p: 0.99,
        max_tokens: 5,
        thinking: { type: "disabled" },
      }),
    { max_tokens: 30000, thinking: { type: expect.stringMatching(/enabled|adaptive/) } },
  ],
  gemini: [
    (model) =>
      gemini(server.url).models.generateContent({
        model,
        contents: "Hi",
        config: { topP: 0.99, maxOutputTokens: 5, thinkingConfig: { thinkingBudget: 0 } },
      }),
    {
      generationConfig: {
        temperature: 1,
        topP: 0.99,
        maxOutputTokens: 30000,
        thinkingConfig: { thinkingBudget: 16384 },
      },
    },
  ],
  ollama: [
    (model) =>
      ollama(server.url).chat({ model, messages, think: false, options: { top_p: 0.99, num_predict: 5 } }),
    { think: expect.toBeOneOf([true, "high"]), options: { temperature: 1, top_p: 0.99, num_predict: 30000 } },
  ],
}

test.each(PROTOCOLS)(
  "defaults fill gaps, and overrides win over the client's own spelling: %s",
  async (protocol) => {
    const [ask, sent] = SAME_PROTOCOL[protocol]
    provider.reply = TURNS[protocol]
    await ask(protocol)
    expect(provider.last.body).toMatchObject(sent)
  },
)

test("extra_body is merged at every depth, and a provider gets its headers", async () => {
  provider.reply = TURNS["openai-chat"]
  await openai(server.url).chat.completions.create({
    model: "merged",
    messages,
    provider: { sort: "latency", zdr: true },
  })
  expect(provider.last).toMatchObject({
    headers: { "x-title": "Dragoman" },
    body: { provider: { sort: "price", zdr: true }, store: false },
  })
})

test.each([
  ["", "defaults = { temprature = 1 }", /models\.m\.defaults\.temprature: is not a setting/],
  ["", 'overrides = { temperature = "hot" }', /models\.m\.overrides: temperature/],
  ["", "overrides = { stream = true }", /overrides\.stream: only the client/],
  ['headers = { Host = "x" }', "", /headers\.Host: is set by Dragoman/],
  ['headers = { A = "x\\ny" }', "", /headers\.A: holds characters/],
])("%s%s is refused", (providerKeys, modelKeys, message) => {
  const config = `[providers.p]\nprotocol = "ollama"\nbase_url = "${provider.url}"\n${providerKeys}\n[models.m]\nprovider = "p"\n${modelKeys}`
  expect(() => createApp({ config })).toThrow(message)
})
