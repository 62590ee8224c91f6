import { expect, test } from "vitest"
import { events } from "../../support/clients.js"
import {
  begun,
  childIds,
  ENDLESS,
  filler,
  greedy,
  isRunning,
  modelsToml,
  random,
  rest,
  user,
} from "../../support/engine.js"
import { serve } from "../../support/server.js"

// These models would take many minutes over what they are asked, so a test that ends shows that they were stopped.
const slow = await random({ width: 256, layers: 8, context: 131_072, letters: true })
const small = await random()
// Starting a model takes longer than most of these tests, so those that can share a server do.
const [oneSequence, threeSequences] = await Promise.all(
  ["parallel = 1", "parallel = 3\ncontext = 65536"].map((shape) => serve(modelsToml({ slow }, shape))),
)

test("more requests than sequences all get the answers that they would get alone", async () => {
  const server = await serve(modelsToml({ small }, "parallel = 3"))
  const prompts = Array.from({ length: 8 }, (_, n) => ({
    messages: [user(filler(40 + 150 * n, `p${n}`))],
    max_tokens: 6,
    cache_prompt: false,
  }))
  const together = await Promise.all(prompts.map((prompt) => greedy(server, prompt)))
  for (const [n, prompt] of prompts.entries())
    expect(together[n].text).toBe((await greedy(server, prompt)).text)
})

test("a short request is answered while another is decoding and a third is in prefill", async () => {
  const server = threeSequences
  const writer = await begun(server, ENDLESS)
  const reader = await begun(server, { messages: [user(filler(60_000))] })
  expect((await greedy(server, { messages: [user("Quick")] })).trace).toHaveLength(8)
  expect((await server.json("/inspector/overview")).body.models[0].local.running).toBe(2)
  writer.hangUp()
  reader.hangUp()
})

test("a client that hangs up frees its sequence: streaming, waiting for a whole answer, or in prefill", async () => {
  const server = oneSequence
  const quick = () => greedy(server, { messages: [user("Quick")] })
  ;(await begun(server, ENDLESS)).hangUp()
  await quick()
  await expect(
    server.request("/v1/chat/completions", ENDLESS, {}, AbortSignal.timeout(300)),
  ).rejects.toThrow()
  await quick()
  ;(await begun(server, { messages: [user(filler(130_000))] })).hangUp()
  await quick()
  await expect.poll(() => server.log().filter(({ status }) => status === 499)).toHaveLength(3)
})

test("fill-in-the-middle goes ahead of the chats that wait", async () => {
  const server = oneSequence
  const running = await begun(server, ENDLESS)
  const waiting = new AbortController()
  server.request("/v1/chat/completions", ENDLESS, {}, waiting.signal).catch(() => {})
  // The engine takes calls in order, so once a later one is answered, the earlier one is in its queue.
  const roundTrip = () => server.json("/tokenize", { content: "x" })
  await roundTrip()
  const infill = server.json("/infill", { input_prefix: "a", input_suffix: "b", n_predict: 1 })
  await roundTrip()
  await roundTrip()
  running.hangUp()
  expect((await infill).status).toBe(200)
  waiting.abort()
})

test("when the model's process dies its requests fail, and the next request starts a new process", async () => {
  const server = threeSequences
  const unary = server.json("/v1/messages", { messages: [user(filler(60_000))] })
  const { reader } = await begun(server, ENDLESS)
  process.kill(childIds(server)[0], "SIGKILL")
  const tail = await rest(reader)
  expect(events(tail).at(-1).error.message).toContain("process died (SIGKILL)")
  expect(tail).not.toContain("[DONE]")
  expect(await unary).toMatchObject({ status: 500, body: { type: "error", error: { type: "api_error" } } })
  expect((await greedy(server, { messages: [user("Again")] })).trace).toHaveLength(8)
  expect(childIds(server)).toHaveLength(2)
})

test.each([
  ["SIGTERM", oneSequence],
  ["SIGKILL", threeSequences],
])("%s leaves no model process behind", async (signal, server) => {
  const child = childIds(server).at(-1)
  expect(isRunning(child)).toBe(true)
  expect(await server.program.stop(signal)).toBe(signal === "SIGTERM" ? 0 : null)
  await expect.poll(() => isRunning(child), { timeout: 20_000 }).toBe(false)
})
