import { once } from "node:events"
import { describe, expect, onTestFinished, test } from "vitest"
import { WebSocket } from "ws"
import { encodeFrames, TUNNEL_VERSION, TUNNEL_VERSION_HEADER } from "../../src/edge/frames.js"
import { anthropic, collect, gemini, openai } from "../support/clients.js"
import { user } from "../support/engine.js"
import { answerAny } from "../support/held.js"
import { scriptedProvider } from "../support/provider.js"
import { KEY, keyTable, startMachine, startWorker, TOKEN } from "./setup.js"

const provider = await scriptedProvider()
provider.reply = answerAny
const modelToml = (name) =>
  `[providers.${name}]\nprotocol = "openai-chat"\nbase_url = "${provider.url}/v1"\n[models.${name}]\nprovider = "${name}"\n`
const worker = await startWorker({
  DRAGOMAN_TUNNEL_TOKEN: TOKEN,
  KEY_me: KEY,
  DRAGOMAN_CONFIG: modelToml("cloud") + keyTable("me"),
})
await startMachine(worker, modelToml("home"))
const { conversations, responses } = openai(worker.url)
const sentTexts = () => provider.last.body.messages.map(({ content }) => content)
const WHOLE = ["one", "Noted.", "two", "Noted.", "three"]

describe.each([
  ["home", "cloud"],
  ["cloud", "home"],
])("begun with the model at %s and continued with the one at %s", (first, model) => {
  test("a conversation", async () => {
    const { id } = await conversations.create()
    await responses.create({ model: first, conversation: id, input: "one", store: false })
    const streamed = await responses.stream({ model: first, conversation: id, input: "two" }).finalResponse()
    await responses.create({ model, conversation: id, input: "three" })
    expect([sentTexts(), streamed.conversation]).toEqual([WHOLE, { id }])
    const items = await collect(conversations.items.list(id))
    expect(items).toHaveLength(6)
    for (const item of items.slice(0, 2)) await conversations.items.delete(item.id, { conversation_id: id })
    await responses.create({ model, conversation: id, input: "three" })
    expect(sentTexts()).toEqual(WHOLE)
  })

  test("a chain of responses, and references to its items", async () => {
    const one = await responses.create({ model: first, input: "one" })
    const two = await responses
      .stream({ model: first, input: "two", previous_response_id: one.id })
      .finalResponse()
    await responses.create({ model, input: "three", previous_response_id: two.id })
    expect(sentTexts()).toEqual(WHOLE)
    expect(await responses.retrieve(one.id)).toEqual(one)
    const references = [one, two].map(({ output }) => ({ type: "item_reference", id: output[0].id }))
    await responses.create({
      model,
      input: [user("one"), references[0], user("two"), references[1], user("three")],
    })
    expect(sentTexts()).toEqual(WHOLE)
  })

  test("a thread", async () => {
    const thread = anthropic(worker.url).beta.messages.thread({
      model: first,
      max_tokens: 9,
      system: "Be brief.",
    })
    await thread.send(user("one"))
    const { id } = await thread.stream(user("two")).finalMessage()
    const next = { model, messages: [user("three")], thread: { type: "continue", previous_message_id: id } }
    expect((await worker.json("/v1/messages", next)).status).toBe(200)
    expect(sentTexts()).toEqual(["Be brief.", ...WHOLE])
  })

  test("a cached content", async () => {
    const { caches, models } = gemini(worker.url)
    const { name } = await caches.create({ model: first, config: { systemInstruction: "Be brief." } })
    await models.generateContent({ model, contents: "one", config: { cachedContent: name } })
    expect(sentTexts()).toEqual(["Be brief.", "one"])
  })
})

test("all of them are listed", async () => {
  const { data } = (await worker.json("/stored")).body
  expect(new Set(data.map(({ kind }) => kind))).toEqual(
    new Set(["conversation", "cached_content", "response", "thread"]),
  )
})

test("a machine's reply fails if its conversation was deleted meanwhile", async () => {
  const { id } = await conversations.create()
  provider.reply = (response, request) => conversations.delete(id).then(() => answerAny(response, request))
  const asked = responses.create({ model: "home", conversation: id, input: "Hi", stream: true })
  await expect(asked.then(collect)).rejects.toThrow("was deleted")
})

test("a machine of release 0.1.0 is sent no conversation, and no vendor's id that it would drop", async () => {
  const headers = { authorization: `Bearer ${TOKEN}`, [TUNNEL_VERSION_HEADER]: TUNNEL_VERSION }
  const socket = new WebSocket(`${worker.url}/tunnel`, { headers })
  onTestFinished(() => socket.terminate())
  await once(socket, "open")
  const models = [{ name: "earlier", aliases: [], card: { owner: "local", created: 0 } }]
  socket.send(encodeFrames([{ type: "hello", stream: 0, machine: "earlier", models }]))
  await once(socket, "message")
  const { id } = await conversations.create()
  for (const [param, value] of Object.entries({ conversation: id, prompt: { id: "pmpt_1" } }))
    await expect(responses.create({ model: "earlier", input: "Hi", [param]: value })).rejects.toMatchObject({
      status: 400,
      param,
    })
})
