import { request } from "node:http"
import { text } from "node:stream/consumers"
import { gzipSync } from "node:zlib"
import { describe, expect, test } from "vitest"
import { anthropic, openai } from "../support/clients.js"
import { freePort } from "../support/processes.js"
import { chatAnswer, listen, scriptedProvider } from "../support/provider.js"
import { run, serve } from "../support/server.js"

const provider = await scriptedProvider()
const TOML = `[providers.p]\nretries = 0\nprotocol = "openai-chat"\nbase_url = "${provider.url}/v1"\napi_key_env = "KEY"\n[models.known]\nprovider = "p"\n`
const env = { KEY: "provider-secret" }
const server = await serve(`[server]\nlog = "text"\n${TOML}`, { env })
const messages = [{ role: "user", content: "Hi" }]

const MESSAGE_OF = {
  "/v1/chat/completions": ({ error }) =>
    Object.keys(error).join() === "message,type,param,code" && error.message,
  "/v1/responses": ({ error }) => error.type === "invalid_request_error" && error.message,
  "/v1/messages": ({ type, error }) => type === "error" && error.type.endsWith("_error") && error.message,
  "/v1beta/models/known:generateContent": ({ error }) => error.status === "INVALID_ARGUMENT" && error.message,
  "/api/chat": ({ error }) => error,
}
const [CHAT, RESPONSES, MESSAGES, GEMINI, OLLAMA] = Object.keys(MESSAGE_OF)

test.each([
  ...Object.keys(MESSAGE_OF).flatMap((path) => [
    [path, '{"messages": [', "body: is not valid JSON"],
    [path, [], "body: expected object"],
  ]),
  [CHAT, {}, "messages: is required"],
  [CHAT, { messages: [] }, "messages: must hold at least one"],
  [CHAT, { messages, temperature: "hot" }, "temperature: expected number"],
  [CHAT, { messages, max_tokens: 1.5 }, "max_tokens: expected an integer"],
  [CHAT, { messages, n: 1e6 }, "n: Too big"],
  [CHAT, { messages: [{ role: "robot" }] }, "messages[0].role: expected one of"],
  [CHAT, { messages: [{ role: "user", content: 5 }] }, "messages[0].content: expected a string or an array"],
  [
    CHAT,
    { messages: [{ role: "user", content: [{ type: "text", text: 5 }] }] },
    "messages[0].content[0].text: expected string",
  ],
  [CHAT, { messages, tools: [{ type: "function", function: {} }] }, "tools[0].function.name: is required"],
  [RESPONSES, {}, "input: is required"],
  [RESPONSES, { input: [{ type: "function_call", name: "f" }] }, "input[0].call_id: is required"],
  [MESSAGES, {}, "messages: is required"],
  [MESSAGES, { messages, max_tokens: "9" }, "max_tokens: expected number"],
  [
    MESSAGES,
    { messages: [{ role: "user", content: [{ type: "image" }] }] },
    "messages[0].content[0].source: is required",
  ],
  [GEMINI, {}, "contents: must hold at least one"],
  [GEMINI, { contents: [{ parts: [{ text: 5 }] }] }, "contents[0].parts[0].text: expected string"],
  [OLLAMA, { messages, options: { top_k: "x" } }, "options.top_k: expected number"],
])("%s with %j is a 400 in its own format: %s", async (path, body, expected) => {
  const reply = await server.json(path, body)
  expect([reply.status, MESSAGE_OF[path](reply.body)]).toEqual([400, expect.stringContaining(expected)])
})

test("an unknown model is a 404 that lists the known ones", async () => {
  const expected = { status: 404, message: expect.stringMatching(/nope.*known, p\/<id>/) }
  await expect(openai(server.url).chat.completions.create({ model: "nope", messages })).rejects.toMatchObject(
    { ...expected, code: "model_not_found", param: "model" },
  )
  await expect(
    anthropic(server.url).messages.create({ model: "nope", max_tokens: 1, messages, stream: true }),
  ).rejects.toMatchObject(expected)
})

test("a body is decoded under the size limit, or refused by its encoding's name", async () => {
  provider.reply = chatAnswer()
  const post = (body, encoding) => server.json(CHAT, body, { "content-encoding": encoding })
  expect((await post(gzipSync(`\uFEFF${JSON.stringify({ messages })}`), "gzip")).status).toBe(200)
  expect((await post(gzipSync(Buffer.alloc(40e6, " ")), "gzip")).status).toBe(413)
  expect(await post(Buffer.from("x"), "zstd")).toMatchObject({
    status: 415,
    body: { error: { message: expect.stringContaining("zstd") } },
  })
})

test("JSON that is nested beyond reason is a 400", async () => {
  const deep = `{"messages":${JSON.stringify(messages)},"x":${"[".repeat(100_000)}${"]".repeat(100_000)}}`
  expect(await server.json(CHAT, deep)).toMatchObject({
    status: 400,
    body: { error: { message: expect.stringContaining("nested") } },
  })
})

test("a client's field names stay text in the header and in the log", async () => {
  provider.reply = chatAnswer()
  const name = "é\r\nx-forged: 1\u001b[2J"
  const { losses, headers } = await server.json(MESSAGES, { messages, [name]: 1 })
  expect([losses[0].path, headers.get("x-forged")]).toEqual([name, null])
  await server.program.until(() => server.program.output.includes("é\\x0d\\x0ax-forged: 1\\x1b[2J"))
})

describe("guards", () => {
  const statusWith = (url, headers, path = "/v1/models") =>
    new Promise((resolve) =>
      request(url + path, { headers }, (response) =>
        text(response).then(() => resolve(response.statusCode)),
      ).end(),
    )

  test.each([
    [{ host: "localhost:1" }, 200],
    [{ host: "[::1]" }, 200],
    [{ origin: server.url }, 200],
    [{ host: "rebound.example" }, 403],
    [{ host: "127.0.0.1.rebound.example" }, 403],
    [{ origin: "https://site.example" }, 403],
    [{ origin: "http://localhost:5173" }, 403],
    [{ origin: "null" }, 403],
  ])("%j is a %i, but the health check takes any Host", async (headers, status) => {
    for (const path of ["/v1/models", "/api/tags"])
      expect(await statusWith(server.url, headers, path)).toBe(status)
    expect(await statusWith(server.url, headers, "/health")).toBe("host" in headers ? 200 : status)
  })

  test("listening beyond loopback without a key is refused", async () => {
    const { code, output } = await run(["serve", "--host", "0.0.0.0", "--provider", "ollama"])
    expect([code, output]).toEqual([1, expect.stringContaining("without a key")])
  })

  test("once a key exists, it is needed for all but /health, and is taken wherever an SDK puts it", async () => {
    const { url } = await serve(
      `[server]\nallowed_hosts = ["gpu.example"]\n${TOML}[[keys]]\nname = "a"\nkey_env = "MINE"`,
      { env: { ...env, MINE: "mine" } },
    )
    const statuses = (...cases) => Promise.all(cases.map(([headers, path]) => statusWith(url, headers, path)))
    expect(
      await statuses([{}], [{ authorization: "Bearer other" }], [{}, "/nowhere"], [{}, "/health"]),
    ).toEqual([401, 401, 401, 200])
    expect(
      await statuses(
        [{ authorization: "Bearer mine", host: "gpu.example" }],
        [{ "x-api-key": "mine" }],
        [{ "x-goog-api-key": "mine" }],
        [{}, "/v1beta/models?key=mine"],
      ),
    ).toEqual([200, 200, 200, 200])
  })
})

describe("a provider's error", () => {
  test("keeps its status and Retry-After, and never shows its key", async () => {
    provider.reply = {
      status: 429,
      headers: { "retry-after": "7" },
      body: { error: { message: "Slow down, provider-secret" } },
    }
    const { status, headers, body } = await server.json(
      MESSAGES,
      { messages, stream: true },
      { "x-api-key": "client-secret" },
    )
    expect([status, headers.get("retry-after"), body.error]).toEqual([
      429,
      "7",
      { type: "rate_limit_error", message: "Slow down, [key]" },
    ])
    expect(provider.last.headers.authorization).toBe("Bearer provider-secret")
    expect(JSON.stringify(provider.last)).not.toContain("client-secret")
    await expect.poll(() => server.program.output).toContain(headers.get("request-id"))
    expect(server.program.output).not.toContain("secret")
  })

  test.each([
    "This model's maximum context length is 100 tokens. However, you requested 150 tokens (150 in the messages).",
    "prompt is too long: 150 tokens > 100 maximum",
    "The input token count (150) exceeds the maximum number of tokens allowed (100).",
    "request (150 tokens) exceeds the available context size (100 tokens), try increasing it",
  ])("about an overflow is reworded for the client, with the numbers: %s", async (message) => {
    provider.reply = { status: 400, body: { error: { message } } }
    expect((await server.json(MESSAGES, { messages })).body.error.message).toBe(
      "prompt is too long: 150 tokens > 100 maximum",
    )
    expect((await server.json(CHAT, { messages })).body.error).toMatchObject({
      code: "context_length_exceeded",
      message: expect.stringMatching(/100.*150/),
    })
  })

  test.each([
    "",
    "plain words",
    "<html><title>Gateway down</title></html>",
    "data: {oops\n\n",
    '{"choices": 5}',
  ])("that cannot be read (%j) is a 502", async (reply) => {
    provider.reply = reply
    expect((await server.json(CHAT, { messages })).status).toBe(502)
  })

  test("names an address that cannot be reached, and a redirect is not followed", async () => {
    let followed = false
    const elsewhere = await listen((_, response) => {
      followed = true
      response.end()
    })
    provider.reply = { status: 307, headers: { location: elsewhere }, body: "" }
    expect([(await server.json(CHAT, { messages })).body.error.message, followed]).toEqual([
      expect.stringContaining("redirects"),
      false,
    ])
    const lonely = await serve("", {
      args: ["--upstream", `http://127.0.0.1:${await freePort()}`, "--protocol", "anthropic"],
    })
    expect(await lonely.json(CHAT, { messages })).toMatchObject({
      status: 502,
      body: { error: { message: expect.stringContaining("ECONNREFUSED") } },
    })
  })
})
