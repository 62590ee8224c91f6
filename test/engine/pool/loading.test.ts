import { expect, test } from "vitest"
import { begun, childIds, ENDLESS, greedy, modelsToml, random, rest, user } from "../../support/engine.js"
import { serve } from "../../support/server.js"

const small = await random()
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
