import { GoogleGenAI } from "@google/genai"
import { beforeEach, expect, test } from "vitest"
import { collect } from "../support/clients.js"
import { foldEvents } from "../support/interactions.js"
import { chatAnswer, heldStream } from "../support/provider.js"
import { holdReplies, serveJobs } from "./setup.js"

const { url, provider } = await serveJobs()
const clientOf = (apiKey) => new GoogleGenAI({ apiKey, httpOptions: { baseUrl: url } }).interactions
const interactions = clientOf("me")
const ASK = { model: "m", input: "I am Ada.", background: true }

async function endOf({ id }) {
  await collect(interactions.get(id, { stream: true }))
  return interactions.get(id)
}

beforeEach(() => {
  provider.reply = chatAnswer()
})

test("a background interaction returns at once, and can be continued once it has completed", async () => {
  const finish = heldStream(provider)
  const asked = provider.requests.length
  const begun = await interactions.create(ASK)
  expect(begun).toMatchObject({ status: "in_progress", model: "m", steps: [] })
  await expect.poll(() => provider.requests.length).toBe(asked + 1)
  expect((await interactions.get(begun.id)).status).toBe("in_progress")
  finish()
  expect(await endOf(begun)).toMatchObject({
    id: begun.id,
    created: begun.created,
    status: "completed",
    steps: [{ type: "user_input" }, { type: "model_output" }],
    output_text: "Begun and ended",
    usage: { total_output_tokens: 7 },
  })

  provider.reply = chatAnswer()
  await endOf(await interactions.create({ ...ASK, input: "Who am I?", previous_interaction_id: begun.id }))
  const sent = provider.last.body.messages.map(({ content }) => content)
  expect(sent).toEqual(["I am Ada.", "Begun and ended", "Who am I?"])
})

test("a client that leaves its stream resumes it while the model is still writing", async () => {
  const finish = heldStream(provider)
  const before = []
  for await (const event of await interactions.create({ ...ASK, stream: true })) {
    before.push(event)
    if (event.delta) break
  }
  const { id } = before[0].interaction
  const resumed = await interactions.get(id, { stream: true, last_event_id: before.at(-1).event_id })
  finish()
  const all = [...before, ...(await collect(resumed))]
  expect(foldEvents(all)).toMatchObject({ id, steps: [{ content: [{ text: "Begun and ended" }] }] })
  expect(await collect(interactions.get(id, { stream: true }))).toEqual(all)
  await expect(interactions.get(id, { stream: true, last_event_id: "99" })).rejects.toThrow(
    "400 last_event_id",
  )
})

test("cancelling stops the model, and only the key that began it can", async () => {
  const open = holdReplies(provider)
  const { id } = await interactions.create(ASK)
  await expect.poll(() => open.size).toBe(1)
  for (const method of ["get", "cancel", "delete"])
    await expect(clientOf("other")[method](id)).rejects.toMatchObject({ status: 404 })
  expect((await interactions.cancel(id)).status).toBe("cancelled")
  await expect.poll(() => open.size).toBe(0)

  await interactions.delete(id)
  await expect(interactions.get(id)).rejects.toMatchObject({ status: 404 })
  provider.reply = chatAnswer()
  const ordinary = await interactions.create({ ...ASK, background: false })
  await expect(interactions.cancel(ordinary.id)).rejects.toThrow("400 id: only an interaction")
})

test("a provider's refusal makes it fail, and a bad request is refused at once", async () => {
  provider.reply = { status: 400, body: { error: { message: "Not today" } } }
  expect(await endOf(await interactions.create(ASK))).toMatchObject({
    status: "failed",
    errors: [{ code: "invalid_request", message: expect.stringContaining("Not today") }],
  })
  await expect(
    interactions.create({ agent: "deep-research", input: "Hi", background: true }),
  ).rejects.toThrow("400 agent:")
})

test("one that is not to be stored can be collected, but not continued", async () => {
  const { id, output_text } = await endOf(await interactions.create({ ...ASK, store: false }))
  expect(output_text).toBe("Hello")
  await expect(interactions.create({ ...ASK, previous_interaction_id: id })).rejects.toMatchObject({
    status: 404,
  })
})
