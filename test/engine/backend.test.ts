import { expect, test } from "vitest"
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
  system,
  user,
} from "../support/engine.js"
import { chatAnswer, scriptedProvider } from "../support/provider.js"
import { serve } from "../support/server.js"

const cloud = await scriptedProvider()
cloud.reply = chatAnswer()
const path = await random({ context: 131_072 })
const toml = (more, shape = "parallel = 1") =>
  `[limits]\nqueue = 1\n[providers.cloud]\nprotocol = "openai-chat"\nbase_url = "${cloud.url}/v1"\n${modelsToml({ m: path }, `${shape}\nfallback = ["cloud/big"]\n${more}`)}`
const server = await serve(toml(""))
const ask = (content = "Hi") =>
  server.json("/v1/chat/completions", { messages: [user(content)], max_tokens: 2 })
const status = async () => (await server.json("/inspector/overview")).body.models[0].local
const statusBecomes = (expected) => expect.poll(status, { timeout: 30_000 }).toMatchObject(expected)

test("a full queue is a 503 with Retry-After, and by default neither that nor an overflow falls back", async () => {
  const running = await begun(server, ENDLESS)
  const waiting = ask()
  await statusBecomes({ state: "loaded", device: "CPU, 1 thread", running: 1, queued: 1 })
  const refused = await ask()
  expect([refused.status, refused.headers.get("retry-after")]).toEqual([503, "5"])
  running.hangUp()
  expect([(await waiting).status, (await ask(filler(140_000))).status, cloud.requests]).toEqual([
    200,
    400,
    [],
  ])
})

test("with fallback_on, a busy or overflowing model falls back and logs it, and adding that key reloads nothing", async () => {
  await server.edit(toml('fallback_on = ["busy", "overflow"]'))
  const backend = async (content) => (await ask(content)).headers.get("x-dragoman-backend")
  expect([await backend(), await backend(filler(140_000))]).toEqual(["local/m", "cloud/big"])
  const running = await begun(server, ENDLESS)
  expect(await backend()).toBe("cloud/big")
  running.hangUp()
  await statusBecomes({ running: 0 })
  expect(
    server.program.output.match(
      /^Request req_\w+ leaves the local model local\/m for the provider's cloud\/big/gm,
    ),
  ).toHaveLength(2)
  expect(childIds(server)).toHaveLength(1)
})

test("the inspector has the rendered prompt, and the text at which the cache missed", async () => {
  const turn = (time) => ({ messages: [system(`${filler(300)} It is ${time}.`), user("Hi")] })
  await greedy(server, turn("09:15"))
  await greedy(server, turn("09:47"))
  const [{ id }] = (await server.json("/inspector/overview")).body.requests
  expect((await server.json(`/inspector/requests/${id}`)).body).toMatchObject({
    sent: { kind: "prompt", text: expect.stringMatching(/^<\|im_start\|>system\n.*09:47.*assistant\n$/s) },
    cache: {
      change: {
        path: "messages[0]",
        before: expect.stringMatching(/It is 09:$/),
        was: expect.stringMatching(/^15\./),
        now: expect.stringMatching(/^47\./),
      },
    },
  })
  expect((await status()).cacheBytes).toBeGreaterThan(0)
})

test("an edit to a model takes effect once its requests have ended, and leaves no process behind", async () => {
  const { reader } = await begun(server, { ...ENDLESS, max_tokens: 3000 })
  expect(await server.edit(toml("", "context = 512"))).toMatch(/^Applied/)
  expect(await rest(reader)).toMatch(/"finish_reason":"length".*\[DONE\]/s)
  expect((await server.json("/props")).body.default_generation_settings.n_ctx).toBe(512)
  await expect.poll(() => childIds(server).map(isRunning)).toEqual([false, true])
})

test("a long text is tokenized while the model's process is stopped, and one past the limit is refused", async () => {
  const text = filler(150_000)
  process.kill(childIds(server).at(-1), "SIGSTOP")
  try {
    expect((await server.json("/tokenize", { content: text })).body.tokens).toEqual([...Buffer.from(text)])
    const refused = await server.json("/tokenize", { content: "x".repeat(4_000_001) })
    expect([refused.status, refused.body.error.message]).toEqual([
      413,
      expect.stringContaining("at most 4000000"),
    ])
  } finally {
    process.kill(childIds(server).at(-1), "SIGCONT")
  }
})
