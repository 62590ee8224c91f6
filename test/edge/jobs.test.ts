import { expect, test } from "vitest"
import {
  chatLine,
  chatLines,
  echo,
  endOfBatch,
  endOfMessageBatch,
  endOfResponse,
  eventsUntil,
  expectEachOnce,
  runBatch,
  startBatch,
} from "../support/batches.js"
import { anthropic, openai } from "../support/clients.js"
import { modelsToml, random, user } from "../support/engine.js"
import { heldStream, providersToml, scriptedProvider } from "../support/provider.js"
import { KEY, keyTable, startMachine, startWorker, TOKEN } from "./setup.js"

const provider = await scriptedProvider()
const worker = await startWorker({
  DRAGOMAN_TUNNEL_TOKEN: TOKEN,
  KEY_me: KEY,
  DRAGOMAN_CONFIG: `${providersToml(provider.url)}[models.m]\nprovider = "openai-chat"\n${keyTable("me")}`,
})
const machine = await startMachine(
  worker,
  `${providersToml(provider.url)}[models.near]\nprovider = "openai-chat"
  ${modelsToml({ noise: await random({ context: 131_072 }) }, "parallel = 1")}`,
)
const client = openai(worker.url)

test.each(["m", "near"])("a background response of %s is resumed, continued and cancelled", async (model) => {
  const finish = heldStream(provider)
  const ask = { model, input: "I am Ada.", background: true }
  const before = await eventsUntil(
    client.responses.create({ ...ask, stream: true }),
    "response.output_text.delta",
  )
  const { id } = before[0].response
  const resumed = await client.responses.retrieve(id, {
    stream: true,
    starting_after: before.at(-1).sequence_number,
  })
  finish()
  expect((await eventsUntil(resumed))[0]).toMatchObject({
    delta: " and ended",
    sequence_number: before.length,
  })
  expect((await endOfResponse(client, { id })).output_text).toBe("Begun and ended")

  const closed = []
  provider.reply = (response) => response.on("close", () => closed.push(response)).flushHeaders()
  const next = await client.responses.create({ ...ask, input: "Who am I?", previous_response_id: id })
  await expect.poll(() => provider.last.text).toMatch(/I am Ada.*Begun and ended.*Who am I/)
  expect((await client.responses.cancel(next.id)).status).toBe("cancelled")
  await expect.poll(() => closed.length).toBe(1)
})

test("a batch on a machine's model gives way to an interactive request", async () => {
  const claude = anthropic(worker.url)
  const params = { model: "noise", max_tokens: 100_000, ignore_eos: true, messages: [user("Go on")] }
  const batch = await claude.messages.batches.create({ requests: [{ custom_id: "a", params }] })
  await expect
    .poll(async () => (await machine.json("/admin/status")).body.models[0])
    .toMatchObject({ state: "loaded", running: 1 })
  await claude.messages.create({ ...params, max_tokens: 3 })
  await claude.messages.batches.cancel(batch.id)
  expect((await endOfMessageBatch(claude, batch)).results[0].result.type).toBe("canceled")
})

test("a line gets the machine's own error, and waits for the rate limit of the machine's provider", async () => {
  const refusals = [429]
  provider.reply = (response, sent) =>
    refusals.length > 0 ? response.writeHead(refusals.pop()).end("{}") : echo(response, sent)
  const lines = [chatLine(0, { model: "near" }), chatLine(1, { model: "near", messages: 7 })]
  const { output, errors } = await runBatch(client, lines)
  expect(errors).toMatchObject([{ response: { status_code: 400, body: { error: { param: "messages" } } } }])
  expect(output).toHaveLength(1)
})

test("the alarm goes on with a batch after a restart, and each line has one result", async () => {
  const before = provider.requests.length
  provider.reply = (response, sent) => provider.requests.length - before <= 40 && echo(response, sent)
  const batch = await startBatch(client, chatLines(100))
  await expect.poll(() => provider.requests.length - before).toBe(48)
  await worker.kill()
  provider.reply = echo
  await worker.start()
  await expect.poll(() => provider.requests.length - before, { timeout: 40_000 }).toBe(108)
  expectEachOnce(await endOfBatch(client, batch), 100)
})
