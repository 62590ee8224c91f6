import { request } from "node:http"
import { expect, test } from "vitest"
import { chatAnswer, scriptedProvider, TURNS } from "../support/provider.js"
import { serve } from "../support/server.js"

// What the page is told. test/browser has the page itself.

const provider = await scriptedProvider()
const MODEL = `[providers.p]\nprotocol = "openai-chat"\nbase_url = "${provider.url}/v1?token=in-the-url"\napi_key_env = "KEY"\n[models.m]\nprovider = "p"\n`
const server = await serve(`[server]\nallowed_hosts = ["gpu.example"]\n${MODEL}`, {
  env: { KEY: "provider-secret" },
})
const user = (content) => ({ role: "user", content })

async function detailOf(body, headers = {}) {
  const id = (await server.json("/v1/messages", { max_tokens: 9, ...body }, headers)).headers.get(
    "request-id",
  )
  return (await server.json(`/inspector/requests/${id}`)).body
}

test("a request's two sides, its answer and its losses are kept, and no key is", async () => {
  provider.reply = TURNS["openai-chat"]
  const detail = await detailOf(
    { top_k: 3, messages: [user("provider-secret, client-secret")] },
    { "x-api-key": "client-secret" },
  )
  expect(detail).toMatchObject({
    row: { protocol: "anthropic", backend: "p/m", status: 200, cachedShare: 1 / 3 },
    received: expect.stringContaining('"top_k":3'),
    sent: { text: provider.last.text.replace(/\w+-secret/g, "[key]") },
    losses: [{ path: "top_k" }],
    reply: [
      { type: "reasoning", text: "Let me think." },
      { type: "text", text: "Checking." },
      { name: "weather", text: '{"city":"Zürich","days":2}' },
      { name: "clock", text: "{}" },
    ],
  })
  expect(JSON.stringify(detail)).not.toMatch(/secret|in-the-url/)
})

test("a provider's cache miss is traced to the text that changed, and a longer conversation is no miss", async () => {
  provider.reply = chatAnswer()
  const turn = (time, ...more) =>
    detailOf({ system: `Be brief. It is ${time} now.`, messages: [user("Hi"), ...more] })
  await turn("09:15")
  const { verdict, change } = (await turn("09:15", { role: "assistant", content: "Yes" }, user("More"))).cache
  expect([verdict, change]).toEqual([expect.stringContaining("continues an earlier one"), undefined])
  expect((await turn("09:47")).cache.change).toEqual({
    path: "messages[0].content",
    before: "Be brief. It is 09:",
    was: "15 now.",
    now: "47 now.",
  })
})

test("off loopback it is refused without an admin key, and it can be switched off", async () => {
  const status = await new Promise((resolve) =>
    request(`${server.url}/inspector/overview`, { headers: { host: "gpu.example" } }, (reply) =>
      resolve(reply.resume().statusCode),
    ).end(),
  )
  expect(status).toBe(403)
  await server.edit(`[server]\ninspector = false\n${MODEL}`)
  expect((await server.request("/inspector/overview")).status).toBe(404)
  await server.edit(MODEL)
  expect((await server.json("/inspector/overview")).body.requests).toEqual([])
})
