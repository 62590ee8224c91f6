import { readFileSync } from "node:fs"
import { request } from "node:http"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { gzipSync } from "node:zlib"
import { describe, expect, onTestFinished, test } from "vitest"
import { CLIENTS, events } from "../support/clients.js"
import { begun, rest, user } from "../support/engine.js"
import { scratchFolder } from "../support/processes.js"
import {
  chatAnswer,
  heldStream,
  PROTOCOLS,
  providersToml,
  scriptedProvider,
  TURN,
  TURNS,
} from "../support/provider.js"
import { run } from "../support/server.js"
import { startBareWorker, wrangler } from "../support/worker.js"
import { connectionCount, KEY, keyTable, startMachine, startWorker, TOKEN } from "./setup.js"

// Most of that is the table of OpenAI's tokens and the catalogue. Cloudflare's free plan allows 3 MB.
test("the bundle is at most 900 KiB gzipped, with no engine in it", async () => {
  const folder = scratchFolder()
  expect(await wrangler(["deploy", "--dry-run", "--outdir", folder]).exited).toBe(0)
  expect(gzipSync(readFileSync(join(folder, "index.js"))).length).toBeLessThanOrEqual(900 * 1024)
  const { sources } = JSON.parse(readFileSync(join(folder, "index.js.map"), "utf8"))
  expect(
    sources.filter((path) => /src\/(engine|models|server|cli|edge\/machine)\/|llama-cpp/.test(path)),
  ).toEqual([])
  expect(sources.some((path) => path.includes("src/http/"))).toBe(true)
})

test.each([
  [{}, "DRAGOMAN_API_KEY is not set"],
  [{ DRAGOMAN_CONFIG: '[providers.p]\npreset = "ollama"' }, "has no [[keys]] table"],
])("with %j it serves nothing, and says why", async (variables, reason) => {
  const worker = await startWorker(variables)
  for (const path of ["/v1/models", "/tunnel"])
    expect(await worker.json(path)).toMatchObject({
      status: 503,
      body: { error: { message: expect.stringContaining(reason) } },
    })
  await worker.kill()
})

test.each([
  ["http://worker.example", { DRAGOMAN_TUNNEL_TOKEN: TOKEN }, "use https://"],
  ["worker.example", { DRAGOMAN_TUNNEL_TOKEN: TOKEN }, "starts with https://"],
  ["http://127.0.0.1:9", {}, "DRAGOMAN_TUNNEL_TOKEN is not set"],
])("--edge %s with %j stops start-up", async (url, env, reason) => {
  expect(await run(["serve", "--edge", url], { env })).toMatchObject({
    code: 1,
    output: expect.stringContaining(reason),
  })
})

test("a client that disconnects from an unstreamed request cancels it on the machine", async () => {
  const provider = await scriptedProvider()
  const worker = await startBareWorker({ DRAGOMAN_TUNNEL_TOKEN: TOKEN, DRAGOMAN_API_KEY: KEY })
  onTestFinished(worker.stop)
  const machine = await startMachine(
    worker,
    `${providersToml(provider.url)}[models.m]\nprovider = "openai-chat"`,
  )
  heldStream(provider)
  const asking = request(`${worker.url}/v1/messages?key=${KEY}`, { method: "POST" }).on("error", () => {})
  asking.end(JSON.stringify({ messages: [user("Hi")] }))
  await machine.program.until(() => provider.last)
  // A reset is needed: workerd reads a normal close as the client having finished sending.
  asking.socket.resetAndDestroy()
  await expect.poll(machine.log, { timeout: 30_000 }).toMatchObject([{ status: 499 }])
  await machine.program.stop()
})

describe("a Worker", async () => {
  const provider = await scriptedProvider()
  const worker = await startWorker({
    DRAGOMAN_TUNNEL_TOKEN: TOKEN,
    KEY_me: KEY,
    KEY_per_minute: "per_minute",
    KEY_per_day: "per_day",
    DRAGOMAN_CONFIG: [
      providersToml(provider.url),
      keyTable("me"),
      keyTable("per_minute", "requests_per_minute = 3"),
      keyTable("per_day", "tokens_per_day = 10"),
    ].join(""),
  })
  const ask = (model, content = "Hi", key = KEY) =>
    worker.json(
      "/v1/chat/completions",
      { model, messages: [user(content)] },
      { authorization: `Bearer ${key}` },
    )

  test.each(PROTOCOLS)("translates a provider of %s for every client", async (upstream) => {
    provider.reply = TURNS[upstream]
    for (const client of PROTOCOLS)
      expect(await CLIENTS[client](worker.url, { model: `${upstream}/m`, stream: true })).toMatchObject(TURN)
  })

  test("enforces requests_per_minute and tokens_per_day", async () => {
    provider.reply = chatAnswer()
    const burst = await Promise.all(Array.from({ length: 6 }, () => ask("openai-chat/m", "Hi", "per_minute")))
    expect(burst.map(({ status }) => status).sort()).toEqual([200, 200, 200, 429, 429, 429])
    expect((await ask("openai-chat/m", "Hi", "per_day")).status).toBe(200)
    await expect.poll(async () => (await ask("openai-chat/m", "Hi", "per_day")).status).toBe(429)
  })

  describe("with two machines", async () => {
    const toml = (id) =>
      `[timeouts]\ndrain = 600\n${providersToml(provider.url)}[models.shared]\nprovider = "openai-chat"\nmodel = "${id}"\n`
    const machines = [await startMachine(worker, toml("one")), await startMachine(worker, toml("two"))]
    async function backendsOfConversations() {
      const found = []
      provider.reply = chatAnswer()
      for (let n = 0; n < 24; n++)
        found.push((await ask("shared", `Task ${n}`)).headers.get("x-dragoman-backend"))
      return found
    }

    test("keeps each conversation on one machine, even after hibernating", async () => {
      const usual = await backendsOfConversations()
      expect(new Set(usual)).toEqual(new Set(["openai-chat/one", "openai-chat/two"]))
      // workerd hibernates a Durable Object after ten idle seconds.
      await sleep(12_000)
      expect([await backendsOfConversations(), machines.map(connectionCount)]).toEqual([usual, [1, 1]])
    })

    test("serves a model that is added to a running machine, and keeps what it has learnt of providers", async () => {
      const message = "Unsupported parameter: 'seed' is not supported with this model."
      provider.reply = (response, { body }) =>
        body.seed
          ? response.writeHead(400).end(JSON.stringify({ error: { message } }))
          : response.end(chatAnswer())
      async function triesWithSeed() {
        const before = provider.requests.length
        await worker.json("/v1/chat/completions", { model: "openai-chat/m", messages: [user("Hi")], seed: 1 })
        return provider.requests.length - before
      }
      expect(await triesWithSeed()).toBe(2)
      await machines[1].edit(
        `${toml("two")}[models.added]\nprovider = "openai-chat"\nfallback = ["anthropic/spare"]`,
      )
      await expect
        .poll(async () => (await ask("added")).headers.get("x-dragoman-backend"))
        .toBe("openai-chat/added")
      expect(await triesWithSeed()).toBe(1)
    })

    test("lets a stopping machine finish its streams, and routes new requests elsewhere", async () => {
      const finish = heldStream(provider)
      const { reader } = await begun(worker, { model: "added", messages: [user("Hi")] })
      const exited = machines[1].program.stop()
      await expect
        .poll(async () => new Set(await backendsOfConversations()), { timeout: 30_000 })
        .toEqual(new Set(["openai-chat/one"]))
      finish()
      expect([events(await rest(reader)).at(-1), await exited]).toEqual(["[DONE]", 0])
      provider.reply = TURNS.anthropic
      expect((await ask("added")).headers.get("x-dragoman-backend")).toBe("anthropic/spare")
    })

    test("drops a machine whose heartbeat stops, and accepts it when it reconnects", async () => {
      heldStream(provider)
      const { reader } = await begun(worker, { model: "shared", messages: [user("Hi")] })
      machines[0].program.child.kill("SIGSTOP")
      expect(events(await rest(reader)).at(-1).error.message).toContain("lost in mid-reply")
      expect((await ask("shared")).status).toBe(503)
      machines[0].program.child.kill("SIGCONT")
      await machines[0].program.until(() => connectionCount(machines[0]) === 2)
      expect(new Set(await backendsOfConversations())).toEqual(new Set(["openai-chat/one"]))
    })
  })
})
