import { once } from "node:events"
import { buffer } from "node:stream/consumers"
import { AzureOpenAI, toFile } from "openai"
import { expect, test } from "vitest"
import { openai } from "../support/clients.js"
import { serveLibrary } from "../support/library-app.js"
import { listen, providersToml } from "../support/provider.js"

const AUDIO = Buffer.from(Array.from({ length: 300_000 }, (_, at) => at % 251))
const usage = { input_tokens: 12, output_tokens: 400, input_tokens_details: { text_tokens: 12 } }
const REPLIES = {
  "/v1/audio/transcriptions": { text: "Hello" },
  "/v1/images/generations": { data: [{ b64_json: AUDIO.toString("base64") }], usage },
  "/v1/moderations": { results: [{ flagged: false }] },
  "/v1/rerank": {
    results: [
      { index: 1, relevance_score: 0.9 },
      { index: 0, relevance_score: 0.1 },
    ],
    usage: { total_tokens: 7 },
  },
}

let last
const url = await listen(async (request, response) => {
  if (request.method === "GET") return response.writeHead(404).end()
  const type = request.headers["content-type"]
  const sent = new Response(await buffer(request), { headers: { "content-type": type } })
  const body = type.includes("json") ? await sent.json() : Object.fromEntries(await sent.formData())
  last = { headers: request.headers, body, response }
  if (body.input === "Refuse")
    return response.writeHead(400).end('{"error":{"message":"No voice for sk-theirs"}}')
  if (request.url !== "/v1/audio/speech")
    return response
      .writeHead(200, { "content-type": "application/json" })
      .end(JSON.stringify(REPLIES[request.url]))
  response.writeHead(200, { "content-type": "audio/mpeg" })
  return body.input === "Endless" ? response.write(AUDIO) : response.end(AUDIO)
})
const app = await serveLibrary(
  `[limits]\nbody_mb = 1\n${providersToml(url)}
[providers.own]\nprotocol = "openai-responses"\nbase_url = "${url}/v1"\napi_key_env = "THEIRS"
[models.media]\nprovider = "own"\nmodel = "their-name"
[[keys]]\nname = "me"\nkey_env = "ME"\nadmin = true
[[keys]]\nname = "guest"\nkey_env = "GUEST"\nmodels = ["media"]\ntokens_per_day = 100`,
  { ME: "dummy", GUEST: "guest", THEIRS: "sk-theirs" },
)
const client = openai(app.url)
const model = "media"
const speak = (input, more = {}, by = client) =>
  by.audio.speech.create({ model, input, voice: "alloy", ...more })

test("speech comes back byte for byte, from the provider's name for the model and with the provider's key", async () => {
  const reply = await speak("Hi")
  expect([reply.headers.get("content-type"), AUDIO.equals(Buffer.from(await reply.arrayBuffer()))]).toEqual([
    "audio/mpeg",
    true,
  ])
  expect([last.body, last.headers.authorization]).toEqual([
    { model: "their-name", input: "Hi", voice: "alloy" },
    "Bearer sk-theirs",
  ])
})

test("a file arrives whole, also from Azure's client", async () => {
  const azure = new AzureOpenAI({ endpoint: app.url, apiKey: "dummy", apiVersion: "1", deployment: model })
  for (const [by, name] of [
    [client, model],
    [azure, "ignored"],
  ]) {
    const { text } = await by.audio.transcriptions.create({
      model: name,
      file: await toFile(AUDIO, "ä.mp3"),
      language: "de",
    })
    const { file, ...fields } = last.body
    expect([text, fields, file.name]).toEqual(["Hello", { model: "their-name", language: "de" }, "ä.mp3"])
    expect(AUDIO.equals(Buffer.from(await file.arrayBuffer()))).toBe(true)
  }
})

test("a request that names no model leaves the choice to the default model's provider", async () => {
  expect((await client.moderations.create({ input: "Hi" })).results).toHaveLength(1)
  expect(last.body).toEqual({ input: "Hi" })
})

test("a key's models and tokens apply", async () => {
  const guest = openai(app.url, { apiKey: "guest" })
  await expect(speak("Hi", { model: "own/other" }, guest)).rejects.toMatchObject({ status: 403 })
  await expect(guest.moderations.create({ input: "Hi" })).rejects.toThrow("400 model: is required")
  await guest.images.generate({ model, prompt: "A cat" })
  expect(app.log.at(-1)).toMatchObject({ key: "guest", input_tokens: 12, output_tokens: 400 })
  await expect(guest.images.generate({ model, prompt: "A dog" })).rejects.toMatchObject({ status: 429 })
})

test("refusals say why, and hold no key", async () => {
  await expect(speak("Refuse")).rejects.toThrow(/^400 No voice for (?!sk-theirs)/)
  await expect(speak("Hi", { model: "anthropic/m" })).rejects.toThrow(/400.*speaks anthropic/)
  const file = await toFile(Buffer.alloc(1_100_000), "long.mp3")
  await expect(client.audio.transcriptions.create({ model, file })).rejects.toMatchObject({ status: 413 })
  const broken = await app.json(
    "/v1/images/edits",
    {},
    { "api-key": "dummy", "content-type": "multipart/form-data" },
  )
  expect(broken.body.error.message).toContain("is not a valid form")
})

test("the provider's request ends when the client leaves", async () => {
  const { body } = await speak("Endless")
  const closed = once(last.response, "close")
  await body.cancel()
  await closed
  await expect.poll(() => app.log.at(-1).status).toBe(499)
})

test("a provider reranks, and one whose list lacks a document has failed", async () => {
  const rerank = (documents) =>
    app.json("/v1/rerank", { model, query: "Q", documents, top_n: 1 }, { "api-key": "dummy" })
  expect((await rerank(["a", { text: "b" }])).body).toMatchObject({
    results: [{ index: 1, relevance_score: 0.9 }],
    usage: { total_tokens: 7 },
  })
  expect(last.body).toEqual({ model: "their-name", query: "Q", documents: ["a", "b"] })
  expect((await rerank(["a", "b", "c"])).status).toBe(502)
})
