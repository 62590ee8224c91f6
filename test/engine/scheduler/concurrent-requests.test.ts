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

// These models would take many minutes over what they are asked, so a test that ends has shown that they were stopped.
const slow = await random({ width: 256, layers: 8, context: 131_072 })
const small = await random()
// Starting a model takes longer than most of these tests, so those that can share a server do.
const [single, roomy] = await Promise.all(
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

test("a short request is answered while another writes and a third is being read", async () => {
  const server = roomy
  const writer = await begun(server, ENDLESS)
  const reader = await begun(server, { messages: [user(filler(60_000))] })
  expect((await greedy(server, { messages: [user("Quick")] })).trace).toHaveLength(8)
  expect((await server.json("/inspector/overview")).body.models[0].local.running).toBe(2)
  writer.hangUp()
  reader.hangUp()
})

test("a client that hangs up frees its sequence: streaming, waiting for a whole answer, or in prefill", async () => {
  const server = single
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
  const server = single
  const running = await begun(server, ENDLESS)
  const waiting = new AbortController()
  server.request("/v1/chat/completions", ENDLESS, {}, waiting.signal).catch(() => {})
  // The engine takes calls in order, so once a later one is answered, the earlier one is in its queue.
  const settled = () => server.json("/tokenize", { content: "x" })
  await settled()
  const infill = server.json("/infill", { input_prefix: "a", input_suffix: "b", n_predict: 1 })
  await settled()
  await settled()
  running.hangUp()
  expect((await infill).status).toBe(200)
  waiting.abort()
})

test("when the model's process dies its requests fail, and the next gets a new one", async () => {
  const server = roomy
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
  ["SIGTERM", single],
  ["SIGKILL", roomy],
])("%s leaves no model process behind", async (signal, server) => {
  const child = childIds(server).at(-1)
  expect(isRunning(child)).toBe(true)
  expect(await server.program.stop(signal)).toBe(signal === "SIGTERM" ? 0 : null)
  await expect.poll(() => isRunning(child), { timeout: 20_000 }).toBe(false)
})

const loaded = async (server) => (await server.json("/api/ps")).body.models.map(({ name }) => name)

test("a model makes room for another only once its request has ended, and a pinned one never", async () => {
  const server = await serve(
    `[server]\nmax_loaded = 2\n${modelsToml({ a: small, b: small })}${modelsToml({ kept: small }, "pin = true")}`,
  )
  expect(await loaded(server)).toEqual(["a", "kept"])
  const { reader } = await begun(server, { ...ENDLESS, model: "a", max_tokens: 3000 })
  const other = greedy(server, { model: "b", messages: [user("Hi")] })
  expect(await rest(reader)).toMatch(/"finish_reason":"length".*\[DONE\]/s)
  await other
  expect(await loaded(server)).toEqual(["b", "kept"])
})

test("an idle model is unloaded and comes back on demand; keep_alive decides when, and num_ctx reloads nothing", async () => {
  const server = await serve(`[server]\nidle_minutes = 0.002\n${modelsToml({ small })}`)
  await expect.poll(() => loaded(server), { timeout: 20_000 }).toEqual([])
  const chat = (body) =>
    server.json("/api/chat", { model: "small", messages: [user("Hi")], stream: false, ...body })
  await chat({ keep_alive: "1h", options: { num_predict: 1 } })
  const { losses } = await chat({ keep_alive: -1, options: { num_predict: 1, num_ctx: 99 } })
  expect(losses).toEqual([{ path: "options.num_ctx", action: "ignored", code: "unknown-field" }])
  expect([await loaded(server), childIds(server).length]).toEqual([["small"], 2])
  expect((await chat({ messages: [], keep_alive: 0 })).body.done_reason).toBe("unload")
  await expect.poll(() => loaded(server), { timeout: 20_000 }).toEqual([])
})
