import { getRequestListener } from "@hono/node-server"
import { afterEach, describe, expect, test, vi } from "vitest"
import { createApp } from "../../src/library.js"
import { anthropic, openai } from "../support/clients.js"
import { chatAnswer, heldStream, listen, providersToml, scriptedProvider } from "../support/provider.js"

const provider = await scriptedProvider()
// An answer has 7 tokens, and so costs 70 cents.
const app = createApp({
  env: { BOSS: "boss-secret" },
  config: `${providersToml(provider.url)}
[providers.own]\npreset = "openai"\nbase_url = "${provider.url}/v1"\npass_key = true
[models.paid]\nprovider = "openai-chat"\nprice = { input = 0, output = 100_000 }\nfallback = "unpriced"
[models.unpriced]\nprovider = "openai-chat"
[models.free]\nprovider = "openai-chat"\nprice = { input = 0, output = 0 }\nfallback = "paid"
[models.vectors]\nprovider = "openai-chat"\nprice = { input = 100_000, output = 0 }
[[keys]]\nname = "boss"\nkey_env = "BOSS"\nadmin = true`,
})
const url = await listen(getRequestListener(app.fetch))
const messages = [{ role: "user", content: "Hi" }]

const send = (key, path, body, more = {}) =>
  fetch(url + path, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    ...more,
    headers: { authorization: `Bearer ${key}`, ...more.headers },
  })
async function json(...args) {
  const response = await send(...args)
  return { status: response.status, headers: response.headers, body: await response.json() }
}
const admin = (path, body) => json("boss-secret", path, body)
const addKey = async (name, more = {}) => (await admin("/admin/keys", { name, ...more })).body.key
const listed = async (name) => (await admin("/admin/keys")).body.keys.find((key) => key.name === name)
const ask = (key, model = "paid") => json(key, "/v1/chat/completions", { model, messages })

afterEach(() => vi.useRealTimers())

describe("a key that is added at run time", () => {
  test("works at once, with its models and limits, until it is revoked", async () => {
    provider.reply = chatAnswer()
    const key = await addKey("ann", { models: ["paid"], requests_per_minute: 2 })
    const statuses = []
    for (const model of ["paid", "free", "paid"]) statuses.push((await ask(key, model)).status)
    expect(statuses).toEqual([200, 403, 429])
    await admin("/admin/keys/revoke", { name: "ann" })
    expect(await ask(key)).toMatchObject({
      status: 401,
      body: { error: { message: "This API key has been revoked." } },
    })
    expect(await listed("ann")).toMatchObject({
      status: "revoked",
      hint: key.slice(-4),
      spent: { tokens_today: 18, dollars_this_month: 0.7 },
    })
    expect(JSON.stringify((await admin("/admin/keys")).body)).not.toMatch(/dgm_|digest|secret/)
  })

  test("stops at its expiry", async () => {
    const key = await addKey("guest", { expires_at: "2090-01-01T02:00:00+02:00" })
    vi.setSystemTime("2089-12-31T23:59:59Z")
    expect((await ask(key)).status).toBe(200)
    vi.setSystemTime("2090-01-01T00:00:00Z")
    expect([(await ask(key)).status, (await listed("guest")).status]).toEqual([401, "expired"])
  })

  test("manages keys only if it is an admin's, and never from a web page", async () => {
    const [plain, deputy] = [await addKey("plain"), await addKey("deputy", { admin: true })]
    const replies = [
      await send(plain, "/admin/keys"),
      await send(plain, "/admin/keys", { name: "x" }),
      await send(plain, "/admin/keys/revoke", { name: "deputy" }),
      await send(deputy, "/admin/keys", { name: "x" }, { headers: { origin: url } }),
      await send(deputy, "/admin/keys", { name: "x" }),
    ]
    expect(replies.map(({ status }) => status)).toEqual([403, 403, 403, 403, 200])
  })

  test("is never passed on to a provider", async () => {
    const headers = { "x-api-key": await addKey("second") }
    await send("boss-secret", "/v1/chat/completions", { model: "own/m", messages }, { headers })
    expect([provider.last.body.model, JSON.stringify(provider.last).includes("dgm_")]).toEqual(["m", false])
  })

  test.each([
    ["/admin/keys", { name: "boss" }, 409, "a key in the configuration"],
    ["/admin/keys", { name: "plain" }, 409, "revoke it first"],
    ["/admin/keys", { name: "a\nb" }, 400, "name: must be 1 to 64"],
    ["/admin/keys", { name: "anonymous" }, 400, "has no key"],
    ["/admin/keys", { name: "n", dollar_per_month: 5 }, 400, "dollar_per_month"],
    ["/admin/keys", { name: "n", dollars_per_month: -1 }, 400, "dollars_per_month"],
    ["/admin/keys", { name: "n", models: ["\0"] }, 400, "models"],
    ["/admin/keys", { name: "n", expires_at: "2020-01-01" }, 400, "in the past"],
    ["/admin/keys", { name: "n", expires_at: "2090-02-30" }, 400, "must be a date"],
    ["/admin/keys/revoke", { name: "boss" }, 400, "Remove its [[keys]] table"],
    ["/admin/keys/revoke", { name: "plan" }, 404, 'Did you mean "plain"?'],
  ])("%s refuses %j", async (path, body, status, words) => {
    expect(await admin(path, body)).toMatchObject({
      status,
      body: { error: { message: expect.stringContaining(words) } },
    })
  })
})

describe("a budget", () => {
  test("ends in each protocol's quota error, which no SDK retries, and starts again with the month", async () => {
    vi.setSystemTime("2031-02-27T00:00:00Z")
    provider.reply = chatAnswer()
    const apiKey = await addKey("thrifty", { dollars_per_month: 1 })
    expect((await ask(apiKey)).status).toBe(200)
    vi.setSystemTime("2031-02-28T00:00:00Z")
    expect((await ask(apiKey)).status).toBe(200)
    const message =
      "This key has used its budget of $1.00 for this month. The count resets at 2031-03-01T00:00:00Z."
    const [body, options] = [
      { model: "paid", messages, max_tokens: 5, stream: true },
      { apiKey, maxRetries: 2 },
    ]
    await expect(openai(url, options).chat.completions.create(body)).rejects.toMatchObject({
      status: 429,
      error: { type: "insufficient_quota", code: "insufficient_quota", message },
    })
    await expect(anthropic(url, options).messages.create(body)).rejects.toMatchObject({
      error: { error: { type: "rate_limit_error", message } },
    })
    const gemini = await json(apiKey, "/v1beta/models/paid:generateContent", {
      contents: [{ parts: [{ text: "Hi" }] }],
    })
    expect([gemini.body.error.status, gemini.headers.get("retry-after")]).toEqual([
      "RESOURCE_EXHAUSTED",
      "86400",
    ])
    vi.setSystemTime("2031-03-01T00:00:00Z")
    expect((await ask(apiKey)).status).toBe(200)
  })

  test("is overrun by less than one request, however many run in parallel", async () => {
    const key = await addKey("eager", { dollars_per_month: 2 })
    const finish = heldStream(provider)
    const body = { model: "paid", messages, max_tokens: 7, stream: true }
    const replies = await Promise.all(
      Array.from({ length: 20 }, () => send(key, "/v1/chat/completions", body)),
    )
    finish()
    await Promise.all(replies.map((reply) => reply.text()))
    expect([replies.filter(({ ok }) => ok).length, (await listed("eager")).spent.dollars_this_month]).toEqual(
      [3, 2.1],
    )
  })

  test.each([
    ["/v1/chat/completions", { messages: [{ role: "user", content: "word ".repeat(10) }] }],
    ["/v1/embeddings", { input: "word ".repeat(10) }],
  ])("is charged when the client hangs up on %s", async (path, body) => {
    const name = path.split("/").at(-1)
    const [key, hangUp] = [await addKey(name, { dollars_per_month: 1 }), new AbortController()]
    provider.reply = () => hangUp.abort()
    await expect(send(key, path, { ...body, model: "vectors" }, { signal: hangUp.signal })).rejects.toThrow(
      "aborted",
    )
    await expect.poll(async () => (await listed(name)).spent.dollars_this_month).toBeGreaterThan(1)
    expect((await ask(key)).body.error.code).toBe("insufficient_quota")
  })

  test("keeps a key from models with no price: asked for, in a list or as a fallback", async () => {
    const key = await addKey("careful", { dollars_per_month: 100 })
    provider.reply = (response, { body }) =>
      response.writeHead(body.model === "paid" ? 500 : 200).end(chatAnswer())
    expect(await ask(key, "unpriced")).toMatchObject({
      status: 403,
      body: { error: { code: "model_not_priced" } },
    })
    expect((await json(key, "/v1/models")).body.data.map(({ id }) => id)).toEqual(["paid", "free", "vectors"])
    expect([(await ask(key)).status, (await ask("boss-secret")).status]).toEqual([500, 200])
    expect((await listed("careful")).spent.dollars_this_month).toBe(0)
  })

  test("that is spent still allows a free model, without its paid fallback", async () => {
    const key = await addKey("broke", { dollars_per_month: 0 })
    provider.reply = chatAnswer()
    expect([(await ask(key, "free")).status, (await ask(key)).status]).toEqual([200, 429])
    provider.reply = (response, { body }) =>
      response.writeHead(body.model === "free" ? 500 : 200).end(chatAnswer())
    expect([(await ask(key, "free")).status, (await ask("boss-secret", "free")).status]).toEqual([500, 200])
  })
})

test("the probes answer whatever their Host, and other routes do not", async () => {
  const statusOf = async (path) => (await app.request(`http://balancer.internal${path}`)).status
  expect(await Promise.all(["/health", "/ready", "/v1/models"].map(statusOf))).toEqual([200, 200, 403])
})

test("an app that is mounted refuses a database, which it would not use", () => {
  expect(() => createApp({ config: '[storage]\nurl_env = "URL"' })).toThrow("needs `dragoman serve`")
})
