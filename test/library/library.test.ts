import { getRequestListener } from "@hono/node-server"
import { BaseAdapter, createApp } from "dragoman"
import { Hono } from "hono"
import { expect, onTestFinished, test } from "vitest"
import { CLIENTS, openai } from "../support/clients.js"
import { listen, PROTOCOLS, providersToml, scriptedProvider, sse, TURN, TURNS } from "../support/provider.js"

class PlainAdapter extends BaseAdapter {
  name = "plain"
  routes = [{ method: "POST", path: "/ask", action: "generate" }]
  parseRequest = ({ body }) => ({
    protocol: this.name,
    model: body.model,
    messages: [{ role: "user", path: "question", parts: [{ type: "text", text: body.question }] }],
    tools: [],
    settings: {},
    delivery: { stream: false },
  })
  formatResponse = ({ choices }) => ({ answer: choices[0].parts.find(({ type }) => type === "text").text })
  createErrorResponse = ({ status, message }) => ({ status, body: { trouble: message } })
}

const provider = await scriptedProvider()
provider.reply = TURNS.anthropic
const log = []
const own = new Hono().get("/", (c) => c.text("Mine"))
own.route(
  "/llm",
  createApp({
    config: providersToml(provider.url),
    adapters: [new PlainAdapter()],
    log: (entry) => log.push(entry),
  }),
)
const root = await listen(getRequestListener(own.fetch, { overrideGlobalObjects: false }))
const url = `${root}/llm`

test.each(PROTOCOLS)("mounted under a path, it serves %s", async (client) => {
  for (const stream of [false, true])
    expect(await CLIENTS[client](url, { model: "anthropic/m", stream })).toMatchObject(TURN)
  expect(log.at(-1)).toMatchObject({ status: 200, backend: "anthropic/m" })
})

test("it keeps responses, and leaves its host's routes alone", async () => {
  const { id } = await openai(url).responses.create({ model: "anthropic/m", input: "Hi" })
  expect((await openai(url).responses.retrieve(id)).output_text).toBe(TURN.text)
  expect(await (await fetch(root)).text()).toBe("Mine")
})

test("a route that goes by its path knows it under the prefix too", async () => {
  provider.reply = sse({ choices: [{ text: "middle", finish_reason: "stop" }] }, "[DONE]")
  onTestFinished(() => (provider.reply = TURNS.anthropic))
  const body = JSON.stringify({ model: "openai-chat/m", prompt: "start", suffix: "end" })
  const reply = await (await fetch(`${url}/v1/fim/completions`, { method: "POST", body })).json()
  expect(reply.choices[0].message.content).toBe("middle")
})

test("it serves a protocol of one's own", async () => {
  const ask = async (model) =>
    (await fetch(`${url}/ask`, { method: "POST", body: JSON.stringify({ model, question: "Hi" }) })).json()
  expect([await ask("anthropic/m"), await ask("nope")]).toEqual([
    { answer: TURN.text },
    { trouble: expect.stringContaining("nope") },
  ])
})

test("it says what a local model needs", () => {
  expect(() => createApp({ config: '[models.m]\ngguf = "m.gguf"' })).toThrow(
    /models.m: a local model needs `dragoman serve`/,
  )
})
