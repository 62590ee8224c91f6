import { once } from "node:events"
import { text } from "node:stream/consumers"
import { GoogleGenAI } from "@google/genai"
import { expect, test } from "vitest"
import { WebSocket } from "ws"
import { anthropic, gemini, ollama, openai } from "../support/clients.js"
import { serve } from "../support/server.js"

const { url, json } = await serve(
  '[providers.p]\nprotocol = "openai-chat"\nbase_url = "http://127.0.0.1:1/v1"',
)
const message = expect.stringMatching(/^There is no route [A-Z]+ \//)
const failure = (asking) =>
  asking.then(
    () => expect.unreachable(),
    (error) => error,
  )

test.each([
  ["vector stores", (client) => client.vectorStores.create({})],
  ["assistants", (client) => client.beta.assistants.list()],
  ["assistants' threads", (client) => client.beta.threads.create()],
  ["video", (client) => client.videos.create({ prompt: "A cat" })],
  ["Realtime", (client) => client.realtime.clientSecrets.create({})],
  ["fine-tuning", (client) => client.fineTuning.jobs.list()],
  ["containers", (client) => client.containers.files.list("cntr_1")],
])("OpenAI's SDK reads the error for %s", async (_, ask) => {
  expect(await failure(ask(openai(url)))).toMatchObject({
    status: 404,
    error: { message, type: expect.any(String) },
  })
})

test.each([
  ["skills", (client) => client.beta.skills.list()],
  ["agents", (client) => client.beta.agents.list()],
])("Anthropic's SDK reads the error for %s", async (_, ask) => {
  const error = { type: "error", error: { type: "not_found_error", message } }
  expect(await failure(ask(anthropic(url)))).toMatchObject({ status: 404, error })
})

const stable = new GoogleGenAI({ apiKey: "dummy", httpOptions: { baseUrl: url, apiVersion: "v1" } })

test.each([
  ["video", (client) => client.models.generateVideos({ model: "veo", source: { prompt: "A cat" } })],
  ["file search", (client) => client.fileSearchStores.list()],
  ["batches", (client) => client.batches.list()],
])("Google's SDK reads the error for %s, at either version", async (_, ask) => {
  for (const client of [gemini(url), stable]) {
    const { status, message: body } = await failure(ask(client))
    expect([status, JSON.parse(body)]).toMatchObject([
      404,
      { error: { code: 404, status: "NOT_FOUND", message } },
    ])
  }
})

test("Ollama's SDK reads the error for a copy", async () => {
  const error = await failure(ollama(url).copy({ source: "a", destination: "b" }))
  expect(error).toMatchObject({ status_code: 404, error: message })
})

test("AWS's SDK gets its own shape", async () => {
  expect((await json("/async-invoke", {}, { "amz-sdk-request": "attempt=1" })).body).toMatchObject({
    message,
  })
})

test.each([
  ["/v1/realtime?model=m", {}, { type: expect.any(String) }],
  [
    "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent",
    { "x-goog-api-client": "sdk" },
    { status: "NOT_FOUND" },
  ],
])("a WebSocket to %s is refused with an error", async (path, headers, shape) => {
  const [, response] = await once(new WebSocket(url + path, { headers }), "unexpected-response")
  expect([response.statusCode, JSON.parse(await text(response))]).toMatchObject([
    404,
    { error: { message, ...shape } },
  ])
})
