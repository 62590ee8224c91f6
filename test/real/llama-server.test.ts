import { describe, expect, test } from "vitest"
import { anthropic, CLIENTS } from "../support/clients.js"
import { PROTOCOLS } from "../support/provider.js"
import { serve } from "../support/server.js"
import { QUESTION, startLlamaServer } from "./peers.js"

const { url } = await startLlamaServer("--ctx-size 512 --parallel 1")

const PARIS = /^The capital of France is Paris\./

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
