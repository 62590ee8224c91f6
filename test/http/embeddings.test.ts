import { describe, expect, test } from "vitest"
import { filler, modelsToml, random } from "../support/engine.js"
import { serveLibrary } from "../support/library-app.js"
import { providersToml, scriptedProvider } from "../support/provider.js"
import { serve } from "../support/server.js"

const provider = await scriptedProvider()
const providers = providersToml(provider.url)
const server = await serve(providers + modelsToml({ local: await random() }, "context = 64"))
const vectorReply = (embedding) => ({ data: [{ index: 0, embedding }] })

describe("OpenAI's token ids, which LangChain sends by default", () => {
  // "hello world", and an emoji whose bytes are split over two tokens.
  const [input, texts] = [
    [
      [15339, 1917],
      [76460, 222],
    ],
    ["hello world", "😀"],
  ]
  const embed = (at, model, given) => at.json("/v1/embeddings", { model, input: given })

  test("give the vectors of their texts", async () => {
    const { body } = await embed(server, "local", input)
    expect(body.data).toHaveLength(2)
    expect(body).toEqual((await embed(server, "local", texts)).body)
    expect((await embed(server, "local", [[100_256]])).body.error.message).toContain("embedding_tokens")
  })

  test("reach OpenAI's models as they are, and any other as text", async () => {
    provider.reply = vectorReply([1])
    for (const [model, sent] of [
      ["text-embedding-3-small", input[0]],
      ["bge", texts[0]],
    ]) {
      await embed(server, `openai-chat/${model}`, input[0])
      expect(provider.last.body.input).toEqual([sent])
    }
  })

  test("are decoded in the library too, unless they are said to be the model's own", async () => {
    provider.reply = vectorReply([1])
    await embed(await serveLibrary(providers), "openai-chat/bge", input[0])
    expect(provider.last.body.input).toEqual([texts[0]])
    await embed(
      await serveLibrary(`[server]\nembedding_tokens = "model"\n${providers}`),
      "openai-chat/bge",
      [7],
    )
    expect(provider.last.body.input).toEqual([[7]])
  })
})

test("a vector size that the provider ignores is applied here and reported, or refused if it is too large", async () => {
  provider.reply = vectorReply([3, 4, 12])
  const embed = (dimensions) =>
    server.json("/v1/embeddings", { model: "openai-chat/m", input: "a", dimensions })
  const { body, losses } = await embed(2)
  expect([body.data[0].embedding, losses]).toMatchObject([
    [0.6, 0.8],
    [{ path: "dimensions", action: "changed" }],
  ])
  expect((await embed(4)).body.error.message).toContain("at most 3")
})

describe("Ollama's truncate", () => {
  const embed = (model, input, truncate) => server.json("/api/embed", { model, input, truncate })

  test("cuts a text to the local model's window, unless it is false", async () => {
    const [long, longer] = [await embed("local", filler(200), true), await embed("local", filler(9000))]
    expect([long.body.prompt_eval_count, long.body.embeddings]).toEqual([64, longer.body.embeddings])
    expect((await embed("local", filler(200), false)).status).toBe(400)
  })

  test("cuts a text until a provider of another protocol takes it", async () => {
    const error = {
      message: "This model's maximum context length is 100 tokens",
      code: "context_length_exceeded",
    }
    provider.reply = (response, { body }) =>
      body.input[0].length > 400
        ? response.writeHead(400).end(JSON.stringify({ error }))
        : response.end(JSON.stringify(vectorReply([1])))
    expect((await embed("openai-chat/m", filler(1000), true)).body.embeddings).toEqual([[1]])
    expect(provider.last.body.input[0].length).toBeGreaterThan(250)
    expect((await embed("openai-chat/m", filler(1000), false)).status).toBe(400)
  })
})
