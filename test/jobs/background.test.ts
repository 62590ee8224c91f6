import { afterEach, beforeEach, expect, test, vi } from "vitest"
import { echo, endOfResponse, eventsUntil } from "../support/batches.js"
import { heldStream } from "../support/provider.js"
import { holdReplies, serveJobs } from "./setup.js"

const app = await serveJobs()
const { provider } = app
const openai = app.openai()
const { responses } = openai
const ASK = { model: "m", input: "Hi", background: true }
const DELTA = "response.output_text.delta"
const statusNow = async ({ id }) => (await responses.retrieve(id)).status

beforeEach(() => {
  provider.reply = echo
})

afterEach(() => vi.useRealTimers())

test("it is queued at once, then in progress, and then completed", async () => {
  const finish = heldStream(provider)
  const queued = await responses.create({ ...ASK, metadata: { job: "a" } })
  expect(queued).toMatchObject({
    status: "queued",
    background: true,
    output: [],
    model: "m",
    metadata: { job: "a" },
  })
  await expect.poll(() => statusNow(queued)).toBe("in_progress")
  finish()
  expect(await endOfResponse(openai, queued)).toMatchObject({
    id: queued.id,
    created_at: queued.created_at,
    status: "completed",
    background: true,
    output_text: "Begun and ended",
    usage: { output_tokens: 7 },
  })
  expect((await responses.inputItems.list(queued.id)).data).toMatchObject([{ content: [{ text: "Hi" }] }])
})

test("a client that leaves its stream resumes it from a sequence number, live", async () => {
  const finish = heldStream(provider)
  const before = await eventsUntil(responses.create({ ...ASK, stream: true }), DELTA)
  const { id } = before[0].response
  const resumed = await responses.retrieve(id, {
    stream: true,
    starting_after: before.at(-1).sequence_number,
  })
  finish()
  const all = [...before, ...(await eventsUntil(resumed))]
  expect(all.map(({ sequence_number }) => sequence_number)).toEqual(all.map((_, at) => at))
  expect(all.filter(({ type }) => type === DELTA).map(({ delta }) => delta)).toEqual(["Begun", " and ended"])
  expect(all.at(-1).type).toBe("response.completed")
  expect(await eventsUntil(responses.retrieve(id, { stream: true }))).toEqual(all)
  expect((await responses.stream({ response_id: id }).finalResponse()).output[0].content[0].text).toBe(
    "Begun and ended",
  )
})

test("cancelling stops the model, and ends its streams", async () => {
  const open = holdReplies(provider)
  const { id } = await responses.create(ASK)
  const following = responses.stream({ response_id: id }).finalResponse()
  await expect.poll(() => open.size).toBe(1)
  for (const _ of ["first", "again"])
    expect(await responses.cancel(id)).toMatchObject({ id, status: "cancelled" })
  expect((await following).status).toBe("cancelled")
  await expect.poll(() => open.size).toBe(0)
  provider.reply = echo
  const ordinary = await responses.create({ model: "m", input: "Hi" })
  await expect(responses.cancel(ordinary.id)).rejects.toMatchObject({ status: 400 })
})

test("a fault in the request is an error at once, and the provider's is a failed response", async () => {
  const gone = `resp_dgm${"0".repeat(32)}`
  for (const [fault, status] of [
    [{ model: "nope" }, 404],
    [{ input: 7 }, 400],
    [{ previous_response_id: gone }, 400],
  ])
    await expect(responses.create({ ...ASK, ...fault })).rejects.toMatchObject({ status })
  provider.reply = { status: 500, body: { error: { message: "Out of order" } } }
  expect(await endOfResponse(openai, await responses.create(ASK))).toMatchObject({
    status: "failed",
    error: { code: "server_error", message: expect.stringContaining("Out of order") },
  })
})

test("it counts once against the rate limit", async () => {
  const rated = app.openai("rated")
  const started = await Promise.all(Array.from({ length: 6 }, () => rated.responses.create(ASK)))
  for (const response of started) expect((await endOfResponse(rated, response)).status).toBe("completed")
  await expect(rated.responses.create(ASK)).rejects.toMatchObject({ status: 429 })
})

test("with store: false it can be collected, but not continued", async () => {
  const { id, status } = await endOfResponse(openai, await responses.create({ ...ASK, store: false }))
  expect(status).toBe("completed")
  await expect(responses.create({ ...ASK, previous_response_id: id })).rejects.toMatchObject({ status: 400 })
})

test("after an hour its events are gone, and it is read from its history", async () => {
  const ended = await endOfResponse(openai, await responses.create(ASK))
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 3_600_000 })
  await expect(responses.retrieve(ended.id, { stream: true, starting_after: 2 })).rejects.toMatchObject({
    status: 400,
  })
  expect(await responses.stream({ response_id: ended.id }).finalResponse()).toMatchObject({
    background: true,
    output: [{ content: [{ text: "Re: Hi" }] }],
  })
  expect(await responses.retrieve(ended.id)).toEqual({
    ...ended,
    created_at: expect.closeTo(ended.created_at, -1),
  })
  await responses.delete(ended.id)
  await expect(responses.retrieve(ended.id)).rejects.toMatchObject({ status: 404 })
})

test("DELETE /stored/ID deletes both its turn and its events", async () => {
  const { id } = await endOfResponse(openai, await responses.create(ASK))
  await fetch(`${app.url}/stored/${id}`, { method: "DELETE", headers: { "x-api-key": "me" } })
  await expect(responses.retrieve(id)).rejects.toMatchObject({ status: 404 })
})

test("another key's is a 404, and so is one that was deleted", async () => {
  const { id } = await endOfResponse(openai, await responses.create(ASK))
  async function expectNotFound(client) {
    for (const ask of [
      () => client.retrieve(id),
      () => client.retrieve(id, { stream: true }),
      () => client.cancel(id),
      () => client.delete(id),
      () => client.inputItems.list(id),
    ])
      await expect(ask()).rejects.toMatchObject({ status: 404 })
  }
  await expectNotFound(app.openai("other").responses)
  await responses.delete(id)
  await expectNotFound(responses)
})
