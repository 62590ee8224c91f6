import { expect, test } from "vitest"
import { adapters } from "../../adapters/registry.js"
import { TEXT_LIMIT } from "../../src/inspector/cut.js"
import { chatAnswer, scriptedProvider } from "../support/provider.js"
import { serve } from "../support/server.js"
import { responsesSocket } from "../support/socket.js"

// The inspector parses a kept body again to show its conversation, so each way of sending one is tried.

const provider = await scriptedProvider()
provider.reply = chatAnswer()
const server = await serve(
  `[providers.p]\nprotocol = "openai-chat"\nbase_url = "${provider.url}/v1"\n[models.m]\nprovider = "p"\n`,
)
const text = "Grüezi"
const messages = [{ role: "user", content: text }]
const contents = [{ parts: [{ text }] }]

/** The texts in the conversation of the latest request, once that has ended well. */
async function shown() {
  const latest = async () => (await server.json("/inspector/overview")).body.requests[0]
  await expect.poll(async () => (await latest()).status).toBe(200)
  const { id, protocol } = await latest()
  const { conversation } = (await server.json(`/inspector/requests/${id}`)).body
  return { protocol, texts: conversation.flatMap(({ parts }) => parts.map((part) => part.text)) }
}

const REQUESTS: [protocol: string, path: string, body: object, texts?: string[]][] = [
  ["openai-chat", "/v1/chat/completions", { messages }],
  ["openai-chat", "/v1/chat/completions", { input: text }],
  ["openai-chat", "/openai/deployments/m/chat/completions?api-version=1", { messages }],
  ["openai-responses", "/v1/responses", { input: text }],
  ["openai-completions", "/v1/completions", { prompt: text }],
  ["llamacpp", "/completion", { prompt: text }],
  ["llamacpp", "/infill", { input_prefix: text, input_suffix: "!" }, [text, "!"]],
  ["anthropic", "/v1/messages", { max_tokens: 9, messages }],
  ["gemini", "/v1beta/models/m:generateContent", { contents }],
  ["gemini", "/v1beta/models/m:streamGenerateContent?alt=sse", { contents }],
  ["gemini-interactions", "/v1beta/interactions", { input: text }],
  ["ollama", "/api/chat", { messages }],
  ["ollama", "/api/generate", { prompt: text }],
  ["bedrock", "/model/m/converse", { messages: [{ role: "user", content: [{ text }] }] }],
]

test("every protocol is among the requests", () => {
  expect(new Set(REQUESTS.map(([protocol]) => protocol))).toEqual(new Set(adapters.map(({ name }) => name)))
})

test.each(REQUESTS)("%s at %s shows its conversation", async (protocol, path, body, texts = [text]) => {
  await (await fetch(server.url + path, { method: "POST", body: JSON.stringify(body) })).text()
  expect(await shown()).toEqual({ protocol, texts })
})

test("a stored history is shown before the new turn", async () => {
  const { id } = (await server.json("/v1/responses", { input: text })).body
  await server.json("/v1/responses", { input: "More", previous_response_id: id })
  expect((await shown()).texts).toEqual([text, expect.any(String), "More"])
})

test("a turn on a WebSocket is shown, with the turns that it continues", async () => {
  const socket = await responsesSocket(server.url)
  const { response } = await socket.ask({ input: text, store: false })
  expect((await shown()).texts).toEqual([text])
  await socket.ask({ input: "More", store: false, previous_response_id: response.id })
  expect((await shown()).texts).toEqual([text, expect.any(String), "More"])
})

test.each([
  ["over 2 MB of ASCII", "a".repeat(TEXT_LIMIT)],
  ["over 2 MB in fewer characters", "語".repeat(TEXT_LIMIT / 2)],
  ["nearly 2 MB, which is kept whole", "語".repeat(TEXT_LIMIT / 3 - 100)],
])("a body of %s shows its conversation", async (_, long) => {
  await server.json("/v1/chat/completions", { messages: [{ role: "system", content: long }, ...messages] })
  const { texts } = await shown()
  expect(texts.map(({ length }) => length)).toEqual([long.length, text.length])
})
