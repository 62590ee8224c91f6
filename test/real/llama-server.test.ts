import { readFileSync } from "node:fs"
import { describe, expect, test } from "vitest"
import { anthropic, CLIENTS } from "../support/clients.js"
import { childIds, isRunning } from "../support/engine.js"
import { PROTOCOLS } from "../support/provider.js"
import { serve } from "../support/server.js"
import { LLAMA_SERVER, QUESTION, STARTER, startLlamaServer } from "./peers.js"

const { url } = await startLlamaServer("--ctx-size 512 --parallel 1")

const PARIS = /^The capital of France is Paris\./
const messages = [{ role: "user", content: QUESTION }]

describe.each([
  ["openai-chat", `${url}/v1`],
  ["openai-responses", `${url}/v1`],
  ["anthropic", url],
])("llama-server as an upstream of %s, with no file", async (protocol, upstream) => {
  const server = await serve("", { args: ["--upstream", upstream, "--protocol", protocol] })

  test.each(PROTOCOLS)("answers the SDK of %s, streamed and not", async (client) => {
    for (const stream of [false, true]) {
      const extra = client === "anthropic" ? { max_tokens: 16 } : {}
      const { text, usage } = await CLIENTS[client](server.url, {
        model: "any",
        stream,
        prompt: QUESTION,
        extra,
      })
      expect([text, usage[0]]).toEqual([expect.stringMatching(PARIS), 37])
    }
  })

  test("reports a context overflow in the client's protocol", async () => {
    const asking = anthropic(server.url).messages.create({
      model: "any",
      max_tokens: 16,
      messages: [{ role: "user", content: "word ".repeat(900) }],
    })
    await expect(asking).rejects.toMatchObject({
      status: 400,
      message: expect.stringMatching(/prompt is too long: 9\d\d tokens > 512 maximum/),
    })
  })
})

describe('engine = "llama-server", with a build that is too old to be a runner', () => {
  const toml = (path) =>
    `[models.m]\ngguf = '${STARTER}'\nengine = "llama-server"\nserver_path = '${path}'\ncontext = 512\nthreads = 1\ntemperature = 0\nserver_args = ["--predict", "12"]`
  const supervised = (server) =>
    Number(readFileSync(`/proc/${childIds(server).at(-1)}/task/${childIds(server).at(-1)}/children`, "utf8"))
  const answer = async (server, asked = messages) => await server.json("/v1/messages", { messages: asked })

  test("answers, survives a screenshot and a crash, and does not outlive a kill -9", async () => {
    const server = await serve(toml(LLAMA_SERVER))
    expect((await answer(server)).body.content[0].text).toMatch(PARIS)
    expect(server.program.output).toMatch(
      /passthrough mode, because .* is older than .*API keys share that cache/,
    )
    const salted = await server.json("/v1/chat/completions", { messages, cache_salt: "mine" })
    expect(salted.losses).toMatchObject([{ path: "cache_salt" }])
    const image = { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } }
    expect(await answer(server, [{ role: "user", content: [image] }])).toMatchObject({
      status: 200,
      losses: [{ code: "unsupported-media" }],
    })
    process.kill(supervised(server), "SIGKILL")
    await expect
      .poll(async () => (await answer(server)).body.content?.[0].text, { timeout: 30_000 })
      .toMatch(PARIS)
    const second = supervised(server)
    await server.program.stop("SIGKILL")
    await expect.poll(() => isRunning(second), { timeout: 10_000 }).toBe(false)
  })

  test("that is not installed stops start-up, and says what to do", async () => {
    await expect(serve(toml("/absent/llama-server"))).rejects.toThrow(
      /models.m.gguf: .*install llama.cpp, or set server_path/,
    )
  })
})
