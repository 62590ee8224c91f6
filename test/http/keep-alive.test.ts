import { afterEach, expect, test, vi } from "vitest"
import { parseConfig } from "../../src/config/config.js"
import { Router } from "../../src/gateway/routing/router.js"
import { createHttpApp } from "../../src/http/app.js"
import { MemoryStore } from "../../src/storage/memory-store.js"
import { retentionOf } from "../../src/storage/retention.js"
import { CLIENT_PROTOCOLS, CLIENTS } from "../support/clients.js"
import { listen, sse } from "../support/provider.js"

// Minutes of silence are played on a fake clock. What the app wrote is then served to each SDK over a socket.

afterEach(() => vi.useRealTimers())

const ROUTES = {
  "openai-chat": ["/v1/chat/completions", /^: keep-alive$/gm],
  "openai-responses": ["/v1/responses", /^event: response.in_progress$/gm],
  anthropic: ["/v1/messages", /^event: ping$/gm],
  gemini: ["/v1beta/models/m:streamGenerateContent?alt=sse", /^\n/gm],
  "gemini-interactions": ["/v1beta/interactions", /^: keep-alive$/gm],
  ollama: ["/api/chat", /"content":""\},"done":false/g],
}

const pause = (minutes) => new Promise((resolve) => setTimeout(resolve, minutes * 60_000))

async function* slowBody() {
  for (const content of ["Slow", " answer"]) {
    await pause(2)
    yield Buffer.from(sse({ choices: [{ delta: { content } }] }))
  }
  yield Buffer.from(sse({ choices: [{ finish_reason: "stop" }] }, "[DONE]"))
}

test.each(CLIENT_PROTOCOLS)(
  "a silent model gets %s's headers out early, and keep-alives that its SDK accepts",
  async (client) => {
    const config = parseConfig(
      '[providers.p]\nprotocol = "openai-chat"\nbase_url = "http://127.0.0.1"\n[models.m]\nprovider = "p"',
      "",
      {},
    )
    let called = false
    function transport() {
      const body = slowBody()
      called = true
      return {
        head: { status: 200, header() {} },
        read: async () => (await body.next()).value,
        decode: String,
      }
    }
    const router = new Router(config, transport, new Map())
    const [path, keepAlive] = ROUTES[client]
    const messages = [{ role: "user", content: "Hi" }]
    const body = JSON.stringify({
      model: "m",
      stream: true,
      store: false,
      messages,
      input: "Hi",
      contents: "Hi",
    })
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval"] })
    const responding = createHttpApp({
      config,
      router,
      store: new MemoryStore(retentionOf(config.server)),
    }).request(path, {
      method: "POST",
      body,
    })
    await vi.waitFor(() => expect(called).toBe(true))
    await vi.advanceTimersByTimeAsync(15_000)
    const response = await responding
    const reading = response.text()
    await vi.advanceTimersByTimeAsync(5 * 60_000)
    const text = await reading
    vi.useRealTimers()

    expect(text.match(keepAlive).length).toBeGreaterThan(20)
    if (client === "gemini") expect(text).not.toMatch(/^:|\[DONE\]/m)
    const url = await listen((_, reply) =>
      reply.writeHead(200, { "content-type": response.headers.get("content-type") }).end(text),
    )
    expect((await CLIENTS[client](url, { model: "m", stream: true })).text).toBe("Slow answer")
  },
)
