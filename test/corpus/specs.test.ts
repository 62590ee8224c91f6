import { Validator } from "@cfworker/json-schema"
import { describe, expect, test } from "vitest"
import { parse } from "yaml"
import { isLostContext, Losses } from "../../adapters/internal/losses.js"
import { providerAdapters } from "../../adapters/registry.js"
import { events, TOOLS } from "../support/clients.js"
import { chatStream, PROTOCOLS, providersToml, scriptedProvider, TURNS } from "../support/provider.js"
import { serve } from "../support/server.js"
import { CORPUS, exchanges, filesIn } from "./recorded.js"

const provider = await scriptedProvider()
// Without a corpus every test is skipped, and no hook would run to stop a server.
const server = CORPUS && (await serve(`${providersToml(provider.url)}[models.named]\nprovider = "ollama"\n`))

/** Converts what JSON Schema does not allow: OpenAPI's `nullable`, and `oneOf` with branches that overlap. */
function asJsonSchema(node) {
  if (Array.isArray(node)) return node.map(asJsonSchema)
  if (!node || typeof node !== "object") return node
  const kept = Object.entries(node).filter(
    ([key]) => !/^(x-|example|\$recursive)/.test(key) && !(key === "nullable" && node.nullable === true),
  )
  const schema = Object.fromEntries(
    kept.map(([key, value]) => [key === "oneOf" ? "anyOf" : key, asJsonSchema(value)]),
  )
  return node.nullable === true ? { anyOf: [schema, { type: "null" }] } : schema
}

function specification(prefix) {
  const file = filesIn("specs").find(({ name }) => name.startsWith(prefix))
  const components =
    file &&
    asJsonSchema(
      (file.name.endsWith("json") ? JSON.parse(file.text) : parse(file.text, { maxAliasCount: -1 }))
        .components,
    )
  const validators = new Map()
  const conforms = (name, value) => {
    if (!validators.has(name))
      validators.set(
        name,
        new Validator({ $ref: `#/components/schemas/${name}`, components }, "2019-09", true),
      )
    const { errors } = validators.get(name).validate(JSON.parse(JSON.stringify(value)))
    expect(
      errors.slice(-6).map((error) => `${error.instanceLocation}: ${error.error}`),
      `${name}: ${JSON.stringify(value).slice(0, 600)}`,
    ).toEqual([])
  }
  const eventName = (type) =>
    Object.keys(components.schemas).find(
      (name) =>
        /Event$/.test(name) &&
        !/^(Beta|Realtime|Web)/.test(name) &&
        components.schemas[name].properties?.type?.enum?.[0] === type,
    )
  return Object.assign(conforms, { eventName })
}

const [openai, openResponses, ollama] = ["openai", "openresponses", "ollama"].map(specification)

const REPLIES = [
  ...PROTOCOLS.map((protocol) => [`${protocol}'s tool turn`, protocol, TURNS[protocol]]),
  ["a refusal", "openai-chat", chatStream({ refusal: "No." }, { finish_reason: "content_filter" })],
  [
    "a cut answer with log probabilities",
    "openai-chat",
    chatStream({
      delta: { content: "Hi" },
      logprobs: { content: [{ token: "Hi", logprob: -1, top_logprobs: [{ token: "Ho", logprob: -2 }] }] },
      finish_reason: "length",
    }),
  ],
]

const messages = [{ role: "user", content: "Hi" }]
const text = async (path, body) => (await server.request(path, body)).text()

describe.skipIf(!CORPUS)("our output against the published specifications", () => {
  describe.each(REPLIES)("%s", (_, upstream, reply) => {
    const model = `${upstream}/m`

    test("is a valid chat completion, streamed or not", async () => {
      provider.reply = reply
      openai(
        "CreateChatCompletionResponse",
        (await server.json("/v1/chat/completions", { model, messages })).body,
      )
      const chunks = events(
        await text("/v1/chat/completions", {
          model,
          messages,
          stream: true,
          stream_options: { include_usage: true },
        }),
      )
      expect(chunks.pop()).toBe("[DONE]")
      for (const chunk of chunks) openai("CreateChatCompletionStreamResponse", chunk)
    })

    test("is a valid response, streamed or not", async () => {
      provider.reply = reply
      const asked = { model, input: "Hi", tools: TOOLS.map((tool) => ({ type: "function", ...tool })) }
      const { body } = await server.json("/v1/responses", asked)
      openai("Response", body)
      openResponses("ResponseResource", body)
      openai("ResponseItemList", (await server.json(`/v1/responses/${body.id}/input_items`)).body)
      const streamed = events(await text("/v1/responses", { ...asked, stream: true }))
      expect(streamed.pop()).toBe("[DONE]")
      expect(streamed.length).toBeGreaterThan(5)
      for (const event of streamed) {
        // OpenAI's own streams have a null usage until the end, which its specification leaves out.
        openai(
          openai.eventName(event.type),
          event.response?.usage === null
            ? { ...event, response: { ...event.response, usage: undefined } }
            : event,
        )
        openResponses(openResponses.eventName(event.type), event)
      }
    })

    test("is a valid Ollama reply, streamed or not", async () => {
      provider.reply = reply
      ollama("ChatResponse", (await server.json("/api/chat", { model, messages, stream: false })).body)
      ollama(
        "GenerateResponse",
        (await server.json("/api/generate", { model, prompt: "Hi", stream: false })).body,
      )
      for (const line of (await text("/api/chat", { model, messages })).trim().split("\n"))
        ollama("ChatStreamEvent", JSON.parse(line))
    })
  })

  test("listings, errors, completions and embeddings are valid", async () => {
    openai("ListModelsResponse", (await server.json("/v1/models")).body)
    openai("ErrorResponse", (await server.json("/v1/chat/completions", {})).body)
    ollama("ListResponse", (await server.json("/api/tags")).body)
    ollama("ShowResponse", (await server.json("/api/show", { model: "named" })).body)
    ollama("PsResponse", (await server.json("/api/ps")).body)
    provider.reply = TURNS.ollama
    openai(
      "CreateCompletionResponse",
      (await server.json("/v1/completions", { model: "named", prompt: "Hi" })).body,
    )
    provider.reply = { embeddings: [[0.5, 1]], prompt_eval_count: 1 }
    openai(
      "CreateEmbeddingResponse",
      (await server.json("/v1/embeddings", { model: "named", input: "Hi" })).body,
    )
    ollama("EmbedResponse", (await server.json("/api/embed", { model: "named", input: "Hi" })).body)
  })

  test.each([
    ["openai-chat", openai, "CreateChatCompletionRequest"],
    ["openai-responses", openai, "CreateResponse"],
    ["ollama", ollama, "ChatRequest"],
  ])("every recorded request of another protocol becomes a valid %s request", (to, conforms, name) => {
    let checked = 0
    for (const from of PROTOCOLS.filter((protocol) => protocol !== to)) {
      for (const { request, response } of exchanges(from)) {
        if (!request || response.status !== 200 || /memories|generate$/.test(request.path)) continue
        const parsed = providerAdapters[from].parseRequest(request, new Losses())
        try {
          conforms(name, providerAdapters[to].formatRequest(parsed, { model: "m" }, new Losses()).body)
          checked++
        } catch (error) {
          if (!isLostContext(error)) throw error
        }
      }
    }
    expect(checked).toBeGreaterThan(250)
  })
})
