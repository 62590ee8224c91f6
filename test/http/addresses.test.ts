import OpenAI, { AzureOpenAI } from "openai"
import { expect, test } from "vitest"
import { anthropic, CLIENTS } from "../support/clients.js"
import { user } from "../support/engine.js"
import { serveLibrary } from "../support/library-app.js"
import { chatAnswer, providersToml, scriptedProvider } from "../support/provider.js"

const provider = await scriptedProvider()
provider.reply = (response, { path }) =>
  response.end(path.endsWith("/embeddings") ? '{"data":[{"index":0,"embedding":[1]}]}' : chatAnswer())
const app = await serveLibrary(
  `${providersToml(provider.url)}[models.m]\nprovider = "openai-chat"\n[[keys]]\nname = "me"\nkey_env = "KEY"`,
  { KEY: "dummy" },
)
const [model, messages] = ["m", [user("Hi")]]

async function useEveryRoute(client) {
  const response = await client.responses.create({ model, input: "Hi" })
  return [
    (await client.chat.completions.create({ model, messages })).choices[0].message.content,
    (await client.completions.create({ model, prompt: "Hi" })).choices[0].text,
    (await client.responses.retrieve(response.id)).output_text,
    (await client.responses.compact({ model, input: "Hi" })).object,
    (await client.embeddings.create({ model, input: "Hi" })).data[0].embedding[0],
    (await client.models.list()).data[0].id,
    (await client.models.retrieve(model)).id,
  ]
}
const ANSWERS = ["Hello", "Hello", "Hello", "response.compaction", 1, "m", "m"]

test.each(["", "/v1/v1", "/openai/v1"])("OpenAI's SDK works with the base path %j", async (base) => {
  expect(await useEveryRoute(new OpenAI({ baseURL: app.url + base, apiKey: "dummy" }))).toEqual(ANSWERS)
})

test("Azure's client works, and its deployment is the model", async () => {
  const options = { endpoint: app.url, apiKey: "dummy", apiVersion: "2025-04-01-preview", maxRetries: 0 }
  expect(await useEveryRoute(new AzureOpenAI(options))).toEqual(ANSWERS)
  const deployed = new AzureOpenAI({ ...options, deployment: "m" })
  expect((await deployed.chat.completions.create({ model: "other", messages })).model).toBe("m")
})

test.each(["anthropic", "gemini", "ollama"])("the SDK of %s works with a /v1 too many", async (protocol) => {
  expect((await CLIENTS[protocol](`${app.url}/v1`, { model, stream: true })).text).toBe("Hello")
})

test("each protocol keeps its own reply where two meet at one address", async () => {
  const headers = { authorization: "Bearer dummy" }
  expect((await anthropic(`${app.url}/v1`).models.list()).data[0].display_name).toBe("m")
  expect((await app.json("/completions", { prompt: "Hi" }, headers)).body.content).toBe("Hello")
  await app.json("/v1/infill", { input_prefix: "a" }, headers)
  expect(provider.last.body).toMatchObject({ prompt: "a", suffix: "" })
})

test.each([
  "/messages",
  "//v1/messages",
  "/v1//chat/completions",
  "/models/m:generateContent",
  "/api/api/chat",
])("%s is served, and needs a key like any route", async (path) => {
  const body = { model, messages, contents: [{ parts: [{ text: "Hi" }] }], stream: false }
  const statuses = [await app.json(path, body), await app.json(path, body, { "x-api-key": "dummy" })]
  expect(statuses.map(({ status }) => status)).toEqual([401, 200])
})
