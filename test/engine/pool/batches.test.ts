import { expect, test } from "vitest"
import { chatLine, completedCount, endOfBatch, range, startBatch } from "../../support/batches.js"
import { openai } from "../../support/clients.js"
import { commandToml } from "../../support/commands.js"
import { greedy, modelsToml, random, user } from "../../support/engine.js"
import { serve } from "../../support/server.js"

const model = await random({ context: 131_072 })
const server = await serve(`[server]\nmax_loaded = 1\n[limits]\nqueue = 1
  ${modelsToml({ m: model, other: await random() }, "parallel = 1")}${commandToml("command", ["--hold", "Question"])}`)
const client = openai(server.url)
const ENDLESS = { max_tokens: 100_000, ignore_eos: true }

async function untilRunning(name) {
  const statusNow = async () =>
    (await server.json("/admin/status")).body.models.find((one) => one.name === name)
  await expect.poll(statusNow, { interval: 10 }).toMatchObject({ state: "loaded", running: 1 })
}

test("a line that is paused goes on from its last token", async () => {
  const long = { model: "m", max_tokens: 2000, ignore_eos: true, logprobs: true }
  const started = await startBatch(client, [chatLine(0, long)])
  await untilRunning("m")
  await expect
    .poll(
      async () =>
        (await server.json("/inspector/overview")).body.requests.find(({ backend }) => backend)?.firstTokenMs,
      { interval: 10 },
    )
    .toBeGreaterThan(0)
  await greedy(server, { model: "m", messages: [user("Hi")] })
  expect(await completedCount(client, started)).toBe(0)
  const { output } = await endOfBatch(client, started)
  const { choices, usage } = output[0].response.body
  expect(usage.completion_tokens).toBe(2000)
  expect(choices[0].logprobs.content).toHaveLength(2000)
  expect(server.log().filter(({ status }) => status !== 200)).toEqual([])
})

test.each([
  ["the same model, whose sequence and queue the lines fill", "m"],
  ["a model that needs the lines' memory", "other"],
])("an interactive request overtakes a batch, for %s", async (_, wanted) => {
  const started = await startBatch(
    client,
    range(20).map((at) => chatLine(at, ENDLESS)),
  )
  await untilRunning("m")
  expect((await greedy(server, { model: wanted, messages: [user("Hi")] })).trace).toHaveLength(8)
  expect((await client.batches.retrieve(started.id)).request_counts).toEqual({
    total: 20,
    completed: 0,
    failed: 0,
  })
  await client.batches.cancel(started.id)
  expect((await endOfBatch(client, started)).errors).toHaveLength(20)
})

test("on a command's server, a line is cut off and sent again", async () => {
  const ask = () => client.chat.completions.create({ model: "command", messages: [user("Hi")] })
  await ask()
  const started = await startBatch(client, [chatLine(0, { model: "command" })])
  await untilRunning("command")
  await ask()
  expect((await endOfBatch(client, started)).output).toHaveLength(1)
  expect(server.log().filter(({ status }) => status === 503)).toHaveLength(1)
})

test("a line that is paused at a reload goes to the model as it then is", async () => {
  const ask = () => greedy(server, { model: "m", messages: [user("Hi")] })
  await ask()
  const started = await startBatch(client, [chatLine(0, ENDLESS)])
  await untilRunning("m")
  await server.edit(`[server]\nmax_loaded = 1\n${modelsToml({ m: model }, "context = 256")}`)
  await ask()
  const { output } = await endOfBatch(client, started)
  expect(output[0].response.body.usage.total_tokens).toBeLessThanOrEqual(256)
})
