import { once } from "node:events"
import { connect, createServer } from "node:net"
import { describe, expect, test } from "vitest"
import { CLIENTS, events, openai } from "../support/clients.js"
import { freePort } from "../support/processes.js"
import { chatAnswer, forever, PROTOCOLS, scriptedProvider, sse, TURNS } from "../support/provider.js"
import { serve } from "../support/server.js"

// Every way in which a provider can fail, against every client. A test that ends has shown that nothing hangs.

const ROLE = sse({ choices: [{ delta: { role: "assistant" } }] })
const HALF = sse({ choices: [{ delta: { content: "Half" } }] })
const ERROR = sse({ error: { message: "It broke", type: "server_error" } })
const open = new Set()

/** The provider, what it does, the status of a whole reply, and what the error must say. `late` faults follow content. */
const FAULTS = {
  refused: { at: "absent", status: 502, says: /ECONNREFUSED/ },
  "slow to connect": { at: "mute", status: 502, says: /Connect Timeout/ },
  reset: { does: (response) => response.socket.resetAndDestroy(), status: 502, says: /cannot be reached/ },
  "reset in mid-reply": {
    does: (response) => response.write(HALF, () => setTimeout(() => response.socket.destroy(), 50)),
    late: true,
    status: 502,
    says: /broke off/,
  },
  silent: { at: "brief", does() {}, status: 504, says: /timeouts.first_chunk/ },
  "silent after its headers": {
    at: "brief",
    does: (response) => response.write(ROLE),
    status: 504,
    says: /first_chunk/,
  },
  "silent in mid-reply": {
    at: "idling",
    does: (response) => response.write(HALF),
    late: true,
    status: 504,
    says: /timeouts.idle/,
  },
  "silent in mid-error": {
    // Its status must arrive in time, also on a busy machine.
    at: "patient",
    does: (response) => response.writeHead(500).write("{"),
    status: 500,
    says: /500/,
  },
  "cut in mid-event": {
    does: (response) => response.end(`${HALF}data: {"choices":[{"delta":{"con`),
    late: true,
    status: 502,
    says: /not a JSON object/,
  },
  "ended early": {
    does: (response) => response.end(HALF),
    late: true,
    status: 502,
    says: /before it was finished/,
  },
  "not HTTP": {
    does: (response) => response.socket.end("\x00\xffSSH-2.0\r\n\r\n"),
    status: 502,
    says: /Provider/,
  },
  garbage: {
    does: (response) => response.end(Buffer.from([0, 255, 254, 10, 7])),
    status: 502,
    says: /finished/,
  },
  HTML: { does: (response) => response.end("<html><title>Sign in</title>"), status: 502, says: /Sign in/ },
  "an HTML error": {
    does: (response) => response.writeHead(503).end("<title>Down</title>"),
    status: 503,
    says: /Down/,
  },
  "an error inside a 200": { does: (response) => response.end(ROLE + ERROR), status: 502, says: /It broke/ },
  "an error after content": {
    does: (response) => response.end(HALF + ERROR),
    late: true,
    status: 502,
    says: /It broke/,
  },
  "endless keep-alives": {
    at: "brief",
    does: (response) => forever(response, ROLE, ": wait\n\n", 20),
    status: 504,
    says: /first_chunk/,
  },
  "an endless event": {
    does: (response) => forever(response, "data: ", "x".repeat(50_000)),
    status: 502,
    says: /event of over/,
  },
  "an endless answer": {
    does: (response) => forever(response, "", sse({ choices: [{ delta: { content: "on ".repeat(9000) } }] })),
    late: true,
    status: 502,
    says: /limits.reply_mb/,
  },
}

const provider = await scriptedProvider()
provider.reply = (response, { body, path }) => {
  open.add(response.once("close", () => open.delete(response)))
  const model = body.model ?? /models\/(.*):/.exec(path)[1]
  if (model === "fine") return response.end(chatAnswer())
  if (model === "flood")
    return forever(response, "", sse({ choices: [{ delta: { content: "x".repeat(30_000) } }] }))
  if (model in TURNS) return response.end(TURNS[model].slice(0, TURNS[model].length * 0.6))
  FAULTS[model.replaceAll("_", " ")].does(response)
}
// It never answers a TLS handshake, which is part of connecting.
const mute = createServer((socket) => socket.on("error", () => {})).unref()
await once(mute.listen(0, "127.0.0.1"), "listening")
const table = (name, more = "", url = `${provider.url}/v1`, protocol = "openai-chat") =>
  `[providers.${name}]\nprotocol = "${protocol}"\nbase_url = "${url}"\nquirks = { completions_path = false }\n${more}\n`
const server = await serve(
  [
    "[server]\nretries = 0\n[limits]\nevent_mb = 0.1\nreply_mb = 0.2\n",
    table("p"),
    table("absent", "", `http://127.0.0.1:${await freePort()}`),
    table("mute", "timeouts = { connect = 0.2 }", `https://127.0.0.1:${mute.address().port}`),
    table("brief", "timeouts = { first_chunk = 0.5 }"),
    table("patient", "timeouts = { first_chunk = 2 }"),
    table("idling", "timeouts = { idle = 0.2 }"),
    ...PROTOCOLS.map((protocol) => table(protocol, "", provider.url, protocol)),
  ].join(""),
)

const ASKERS = {
  ...CLIENTS,
  async "openai-completions"(url, { model, stream }) {
    const reply = await openai(url).completions.create({ model, stream, prompt: "Hi" })
    if (stream) for await (const _ of reply);
  },
  async llamacpp(_, { model, stream }) {
    const response = await server.request("/completion", { model, stream, prompt: "Hi" })
    const text = await response.text()
    const { error } = events(text).at(-1) ?? JSON.parse(text)
    if (error)
      throw Object.assign(new Error(error.message), { status: response.ok ? undefined : response.status })
  },
}

const failureOf = (asking) =>
  asking.then(
    () => ({ message: "a false success" }),
    (error) => ({ status: error.status ?? error.status_code, message: error.message }),
  )

describe.each(Object.entries(FAULTS))("a provider that is %s", (fault, { at = "p", late, status, says }) => {
  test.concurrent.for(Object.keys(ASKERS))(
    "is an error to %s, streamed and not",
    async (client, { expect }) => {
      const model = `${at}/${fault.replaceAll(" ", "_")}`
      const [whole, streamed] = await Promise.all(
        [false, true].map((stream) => failureOf(ASKERS[client](server.url, { model, stream }))),
      )
      const expected = {
        status: client === "anthropic" && status === 503 ? 529 : status,
        message: expect.stringMatching(says),
      }
      expect(whole).toEqual(expected)
      if (!late) return expect(streamed).toEqual(expected)
      // Google's SDK gives its own words to an error that arrives in one read with content.
      expect(streamed.message).toMatch(
        client === "gemini" ? new RegExp(`${says.source}|Incomplete JSON`) : says,
      )
    },
  )
})

test.concurrent.for(PROTOCOLS)(
  "a reply in %s that stops part-way is an error to every client",
  async (upstream, { expect }) => {
    for (const [client, ask] of Object.entries(CLIENTS)) {
      for (const stream of [false, true]) {
        const { message } = await failureOf(ask(server.url, { model: `${upstream}/${upstream}`, stream }))
        expect(message, client).toMatch(/before it was finished|not a JSON object|Incomplete JSON/)
      }
    }
  },
)

test("after all that, no connection to the provider is left in use, and the server answers", async () => {
  await expect.poll(() => open.size, { timeout: 10_000 }).toBe(0)
  expect((await CLIENTS.anthropic(server.url, { model: "p/fine" })).text).toBe("Hello")
})

describe("a client", async () => {
  const strict = await serve(`[timeouts]\nclient = 1\n${table("p")}`)
  const body = JSON.stringify({ model: "p/flood", stream: true, messages: [{ role: "user", content: "Hi" }] })
  function post(text) {
    const socket = connect(new URL(strict.url).port, "127.0.0.1").on("error", () => {})
    socket.write(
      `POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-length: ${body.length}\r\n\r\n${text}`,
    )
    return socket
  }

  test("that stops reading holds back only its own stream, and is then cut off", async () => {
    const stalled = post(body).pause()
    await expect.poll(() => open.size).toBe(1)
    const [flood] = open
    const { socket } = flood
    expect((await CLIENTS.ollama(strict.url, { model: "p/fine", stream: true })).text).toBe("Hello")
    await once(flood, "close")
    // What the sockets' buffers hold, and nowhere near the 256 MiB at which the reply would have been ended anyway.
    expect(socket.bytesWritten).toBeLessThan(64e6)
    await expect.poll(() => strict.log().at(-1).status).toBe(499)
    stalled.destroy()
  })

  test("that stops sending is cut off", async () => {
    const socket = post(body.slice(0, 9)).resume()
    await once(socket, "close")
    expect(socket.bytesRead).toBe(0)
  })
})
