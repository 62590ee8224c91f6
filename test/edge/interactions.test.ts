import { expect, test } from "vitest"
import { CLIENTS, collect, gemini, TOOLS } from "../support/clients.js"
import { foldEvents } from "../support/interactions.js"
import { chatAnswer, scriptedProvider, TURN, TURNS } from "../support/provider.js"
import { KEY, keyTable, startMachine, startWorker, TOKEN } from "./setup.js"

const provider = await scriptedProvider()
const modelToml = (name) =>
  `[providers.p]\nprotocol = "openai-chat"\nbase_url = "${provider.url}/v1"\n[models.${name}]\nprovider = "p"\n`
const worker = await startWorker({
  DRAGOMAN_TUNNEL_TOKEN: TOKEN,
  KEY_me: KEY,
  KEY_other: "other-key",
  DRAGOMAN_CONFIG: modelToml("cloud") + keyTable("me") + keyTable("other"),
})
await startMachine(worker, modelToml("home"))
const { interactions, caches } = gemini(worker.url)

test.each(["cloud", "home"])("the Worker serves and holds interactions with the model %s", async (model) => {
  provider.reply = TURNS["openai-chat"]
  const called = await CLIENTS["gemini-interactions"](worker.url, { model, stream: true, tools: TOOLS })
  expect(called).toMatchObject(TURN)

  provider.reply = chatAnswer("Noted.")
  const { name } = await caches.create({ model, config: { contents: "Cached." } })
  const first = await interactions.create({
    model: `models/${model}`,
    input: "I am Ada.",
    cached_content: name,
  })
  const streamed = { model, input: "I like tea.", previous_interaction_id: first.id, stream: true }
  const second = foldEvents(await collect(interactions.create(streamed)))
  await interactions.create({ model, input: "Who am I?", previous_interaction_id: second.id })
  const sent = provider.last.body.messages.map(({ content }) => content)
  expect(sent).toEqual(["Cached.", "I am Ada.", "Noted.", "I like tea.", "Noted.", "Who am I?"])

  expect(foldEvents(await collect(interactions.get(second.id, { stream: true })))).toEqual(second)
  const foreign = await worker.json(`/v1beta/interactions/${second.id}`, undefined, {
    authorization: "Bearer other-key",
  })
  expect(foreign.status).toBe(404)
  await interactions.delete(second.id)
  await expect(interactions.get(second.id)).rejects.toMatchObject({ status: 404 })
})

test.each(["cloud", "home"])("the Worker runs a background interaction with the model %s", async (model) => {
  provider.reply = chatAnswer("Noted.")
  const { id } = await interactions.create({ model, input: "I am Ada.", background: true })
  const followed = foldEvents(await collect(interactions.get(id, { stream: true })))
  expect(followed).toMatchObject({ id, status: "completed" })
  expect((await interactions.get(id)).output_text).toBe("Noted.")
  await interactions.create({ model, input: "Who am I?", previous_interaction_id: id })
  expect(provider.last.text).toContain("I am Ada.")
})
