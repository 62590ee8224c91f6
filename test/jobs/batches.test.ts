import { request } from "node:http"
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest"
import {
  chatLine,
  chatLines,
  completedCount,
  echo,
  endOfBatch,
  endOfMessageBatch,
  expectEachOnce,
  jsonl,
  range,
  runBatch,
  startBatch,
} from "../support/batches.js"
import { anthropic as anthropicAt } from "../support/clients.js"
import { user } from "../support/engine.js"
import { chatAnswer, listen } from "../support/provider.js"
import { holdReplies, serveJobs } from "./setup.js"

const app = await serveJobs()
const { provider } = app
const [openai, anthropic] = [app.openai(), app.anthropic()]
const { batches } = anthropic.messages
const entry = (custom_id, more = {}) => ({
  custom_id,
  params: { model: "m", max_tokens: 9, messages: [user(custom_id)], ...more },
})
const statusOf = (promise) =>
  promise.then(
    () => 200,
    ({ status }) => status,
  )

beforeEach(() => {
  provider.reply = echo
  provider.requests.length = 0
})
afterEach(() => vi.useRealTimers())

describe("OpenAI's", () => {
  test("runs each line once, and the log and the totals count them", async () => {
    const logged = app.log.length
    const ended = await runBatch(openai, chatLines(30), { metadata: { job: "nightly" } })
    expectEachOnce(ended, 30)
    expect(provider.requests).toHaveLength(30)
    expect(ended.batch).toMatchObject({
      status: "completed",
      metadata: { job: "nightly" },
      error_file_id: null,
      usage: { input_tokens: 330, output_tokens: 210, total_tokens: 540 },
      expires_at: expect.closeTo(ended.batch.created_at + 86_400, -1),
    })
    expect(
      app.log.slice(logged).filter(({ path, key }) => path === "/v1/chat/completions" && key === "me"),
    ).toHaveLength(30)
    expect((await openai.files.list({ purpose: "batch_output" })).data.map(({ id }) => id)).toEqual([
      ended.batch.output_file_id,
    ])
  })

  test.each([
    ["/v1/responses", { input: "Hi" }, chatAnswer(), { object: "response" }],
    ["/v1/completions", { prompt: "Hi" }, chatAnswer(), { object: "text_completion" }],
    [
      "/v1/embeddings",
      { input: "Hi" },
      { data: [{ index: 0, embedding: [0.5] }] },
      { data: [{ embedding: [0.5] }] },
    ],
    ["/v1/moderations", { input: "Hi" }, '{\r\n  "results": []\r\n}\n', { results: [] }],
  ])("serves the endpoint %s", async (url, body, reply, expected) => {
    provider.reply = reply
    const { output } = await runBatch(openai, [{ ...chatLine(0), url, body: { model: "m", ...body } }])
    expect(output).toMatchObject([{ response: { body: expected } }])
  })

  test("a line that fails goes to the error file, and the others go on", async () => {
    const lines = [
      chatLine(0),
      chatLine(1, { model: "nope" }),
      chatLine(2, { messages: 7 }),
      chatLine(3, { stream: true }),
    ]
    const { batch, errors } = await runBatch(openai, lines)
    expect(batch).toMatchObject({
      status: "completed",
      request_counts: { total: 4, completed: 1, failed: 3 },
    })
    const failures = errors.map(({ custom_id, response }) => [
      custom_id,
      response.status_code,
      response.body.error.param,
    ])
    expect(failures.sort()).toEqual([
      ["line-1", 404, "model"],
      ["line-2", 400, "messages"],
      ["line-3", 400, "stream"],
    ])
  })

  test("a line that is nested too deeply to be written fails alone, and at once", async () => {
    const nested = "[".repeat(50_000) + "]".repeat(50_000)
    const file = jsonl([chatLine(0, { deep: "HERE" }), chatLine(1)]).replace('"HERE"', nested)
    const { errors } = await runBatch(openai, file)
    expect(errors).toMatchObject([{ custom_id: "line-0", response: { status_code: 400 } }])
    expect(provider.requests).toHaveLength(1)
  })

  test("a result has no character at which Python would split it", async () => {
    const content = "a\u0085b\u2028c\u2029d"
    provider.reply = chatAnswer(content)
    const { batch, output } = await runBatch(openai, chatLines(1))
    expect(output[0].response.body.choices[0].message.content).toBe(content)
    expect(await (await openai.files.content(batch.output_file_id)).text()).toMatch(/^[ -~]+\n$/)
  })

  test.each([
    ["a byte-order mark and CRLF", (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`],
    [
      "blank lines, and no newline at its end",
      (text) => `\uFEFF\r\n${text.replaceAll("\n", "\n \t\n\n").trimEnd()}`,
    ],
    ["lines longer than a page", (text) => text.replaceAll("}\n", `${" ".repeat(1_100_000)}}\n`)],
  ])("reads a file with %s", async (_, save) => {
    expectEachOnce(await runBatch(openai, save(jsonl(chatLines(3)))), 3)
  })

  test("a file with faults fails as a whole, and each is named by its line", async () => {
    const faulty = [
      chatLine(0),
      { ...chatLine(1), url: "/v1/embeddings" },
      { ...chatLine(2), method: "GET" },
      { ...chatLine(3), body: null },
      { method: "POST" },
    ]
    const file = Buffer.concat([
      Buffer.from(`${jsonl([chatLine(0)])}\n{"custom_id":\n${jsonl(faulty)}`),
      Buffer.from('"Zürich"', "latin1"),
    ])
    const { batch } = await runBatch(openai, file)
    expect(batch.status).toBe("failed")
    expect(batch.errors.data.map(({ line, code }) => [line, code])).toEqual([
      [3, "invalid_json_line"],
      [4, "duplicate_custom_id"],
      [5, "invalid_url"],
      [6, "invalid_method"],
      [7, "missing_required_parameter"],
      [8, "missing_required_parameter"],
      [9, "invalid_json_line"],
    ])
    expect(batch.errors.data.at(-1).message).toContain("UTF-8")
    expect((await startBatch(openai, "\n")).errors.data[0].code).toBe("empty_file")
    expect(provider.requests).toEqual([])
    await expect(startBatch(openai, chatLines(1), { endpoint: "/v1/videos" })).rejects.toMatchObject({
      status: 400,
      param: "endpoint",
    })
  })

  test("cancelling stops the lines in progress, and keeps the results so far", async () => {
    const open = holdReplies(provider)
    const started = await startBatch(openai, chatLines(2500))
    await expect.poll(() => open.size).toBe(8)
    for (const response of [...open].slice(0, 2)) response.end(chatAnswer())
    await expect.poll(() => completedCount(openai, started)).toBe(2)
    expect((await openai.batches.cancel(started.id)).status).toMatch(/^cancell/)
    const { batch, output, errors } = await endOfBatch(openai, started)
    expect(batch).toMatchObject({ status: "cancelled", request_counts: { completed: 2, failed: 2498 } })
    expect(new Set([...output, ...errors].map(({ custom_id }) => custom_id)).size).toBe(2500)
    expect(errors[0]).toMatchObject({ response: null, error: { code: "batch_cancelled" } })
    await expect.poll(() => open.size).toBe(0)
  })

  test("after 24 hours the lines that are left expire", async () => {
    const open = holdReplies(provider)
    const started = await startBatch(openai, chatLines(20))
    await expect.poll(() => open.size).toBe(8)
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 86_400_000 })
    ;[...open][0].end(chatAnswer())
    const { batch, errors } = await endOfBatch(openai, started)
    expect(batch).toMatchObject({ status: "expired", request_counts: { completed: 1, failed: 19 } })
    expect(errors[0].error.code).toBe("batch_expired")
  })
})

describe("Anthropic's", () => {
  test("has each request's result, passes its beta flags on, and is listed and deleted", async () => {
    const created = await batches.create({ requests: [entry("a"), entry("b", { max_tokens: "many" })] })
    expect(created).toMatchObject({
      processing_status: "in_progress",
      request_counts: { processing: 2 },
      results_url: null,
    })
    const { batch, results } = await endOfMessageBatch(anthropic, created)
    expect(batch.request_counts).toEqual({ processing: 0, succeeded: 1, errored: 1, canceled: 0, expired: 0 })
    expect(results.map(({ result }) => result)).toMatchObject([
      { type: "succeeded", message: { content: [{ text: "Re: a" }] } },
      { type: "errored", error: { type: "error", error: { type: "invalid_request_error" } } },
    ])
    const later = await anthropic.beta.messages.batches.create({
      requests: [entry("c", { model: "anthropic/claude-haiku-4-5" })],
      betas: ["interleaved-thinking-2025-05-14"],
    })
    await endOfMessageBatch(anthropic, later)
    expect(provider.last.headers["anthropic-beta"]).toContain("interleaved-thinking-2025-05-14")
    const listed = async (query) => {
      const ids = []
      for await (const { id } of batches.list(query)) ids.push(id)
      return ids
    }
    expect(await listed({ limit: 1 })).toEqual([later.id, created.id])
    expect(await listed({ before_id: created.id })).toEqual([later.id])
    await batches.delete(created.id)
    expect(await statusOf(batches.retrieve(created.id))).toBe(404)
  })

  test("cannot be deleted or read before its end, which a cancellation brings", async () => {
    holdReplies(provider)
    const { id } = await batches.create({ requests: range(10).map((at) => entry(`r${at}`)) })
    expect(await statusOf(batches.delete(id))).toBe(400)
    expect(
      (await app.json(`/v1/messages/batches/${id}/results`, undefined, { "x-api-key": "me" })).status,
    ).toBe(400)
    expect((await batches.cancel(id)).cancel_initiated_at).not.toBeNull()
    const { results } = await endOfMessageBatch(anthropic, { id })
    expect(results).toEqual(range(10).map((at) => ({ custom_id: `r${at}`, result: { type: "canceled" } })))
  })

  test("refuses an id that is repeated or malformed", async () => {
    for (const second of ["a", "a b"])
      await expect(batches.create({ requests: [entry("a"), entry(second)] })).rejects.toThrow(
        "requests[1].custom_id",
      )
  })

  test("the SDK reaches the results through a proxy that takes a prefix off, and others get a whole URL", async () => {
    let lastPath
    const proxy = await listen((incoming, outgoing) => {
      lastPath = incoming.url
      const options = {
        method: incoming.method,
        headers: { ...incoming.headers, host: new URL(app.url).host },
      }
      const upstream = request(app.url + incoming.url.replace("/llm", ""), options, (reply) =>
        reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)),
      )
      incoming.pipe(upstream)
    })
    const { batch } = await endOfMessageBatch(anthropic, await batches.create({ requests: [entry("a")] }))
    await anthropicAt(`${proxy}/llm`, { apiKey: "me" }).messages.batches.results(batch.id)
    expect(lastPath).toBe(`/llm/v1/messages/batches/${batch.id}/results`)
    const { body } = await app.json(`/v1/messages/batches/${batch.id}`, undefined, { "x-api-key": "me" })
    expect(body.results_url).toBe(`${app.url}/v1/messages/batches/${batch.id}/results`)
  })

  test("a tool's numbers reach the model digit for digit", async () => {
    const call = {
      role: "assistant",
      content: [{ type: "tool_use", id: "t", name: "find", input: { id: "BIG" } }],
    }
    const messages = [user("Hi"), call, user([{ type: "tool_result", tool_use_id: "t", content: "ok" }])]
    const body = JSON.stringify({ requests: [entry("a", { messages })] }).replace(
      '"BIG"',
      "12345678901234567891",
    )
    const created = await fetch(`${app.url}/v1/messages/batches`, {
      method: "POST",
      headers: { "x-api-key": "me" },
      body,
    })
    await endOfMessageBatch(anthropic, await created.json())
    expect(provider.last.text).toContain("12345678901234567891")
  })
})

describe("keys", () => {
  test("another key's batch is a 404, and is in no list", async () => {
    const { batch } = await runBatch(openai, chatLines(1))
    const { id } = (await endOfMessageBatch(anthropic, await batches.create({ requests: [entry("a")] })))
      .batch
    const [theirs, theirBatches] = [app.openai("other"), app.anthropic("other").messages.batches]
    const tries = [
      theirs.batches.retrieve(batch.id),
      theirs.batches.cancel(batch.id),
      theirs.files.content(batch.output_file_id),
      theirs.batches.create({
        input_file_id: batch.input_file_id,
        endpoint: batch.endpoint,
        completion_window: "24h",
      }),
      theirBatches.retrieve(id),
      theirBatches.cancel(id),
      theirBatches.delete(id),
    ]
    expect(await Promise.all(tries.map(statusOf))).toEqual(tries.map(() => 404))
    expect(
      (await app.json(`/v1/messages/batches/${id}/results`, undefined, { "x-api-key": "other" })).status,
    ).toBe(404)
    expect([(await theirs.batches.list()).data, (await theirBatches.list()).data]).toEqual([[], []])
  })

  test("a key runs four batches at once, and another key's does not wait for them", async () => {
    const open = holdReplies(provider)
    const started = []
    for (const _ of range(5)) started.push(await startBatch(openai, chatLines(9)))
    await expect.poll(() => open.size).toBe(32)
    provider.reply = echo
    expectEachOnce(await runBatch(app.openai("other"), chatLines(2)), 2)
    expect(await completedCount(openai, started[4])).toBe(0)
    for (const { id } of started.slice(0, 4)) await openai.batches.cancel(id)
    expectEachOnce(await endOfBatch(openai, started[4]), 9)
  })

  test("lines wait for the rate limit, and leave half of it to interactive requests", async () => {
    const rated = app.openai("rated")
    const started = await startBatch(rated, chatLines(10))
    await expect.poll(() => completedCount(rated, started)).toBe(3)
    const ask = () => statusOf(rated.chat.completions.create(chatLine(0).body))
    expect([await ask(), await ask(), await ask(), await ask()]).toEqual([200, 200, 200, 429])
    expect(await rated.batches.retrieve(started.id)).toMatchObject({
      status: "in_progress",
      request_counts: { completed: 3, failed: 0 },
    })
    await rated.batches.cancel(started.id)
  })

  test("a line waits for a provider's rate limit, and for one that is overloaded", async () => {
    const refusals = [429, 503]
    provider.reply = (response, sent) =>
      refusals.length > 0 ? response.writeHead(refusals.pop()).end("{}") : echo(response, sent)
    expectEachOnce(await runBatch(openai, chatLines(2)), 2)
  })

  test("lines in progress leave room in the budget for an interactive request", async () => {
    const added = await app.json(
      "/admin/keys",
      { name: "bea", dollars_per_month: 1 },
      { "x-api-key": "boss" },
    )
    const thrifty = app.openai(added.body.key)
    const open = holdReplies(provider)
    // Each line reserves 40 cents.
    const started = await startBatch(thrifty, chatLines(8, { max_tokens: 4 }))
    await expect
      .poll(() => app.log.filter(({ key, status }) => key === "bea" && status === 429).length)
      .toBeGreaterThan(4)
    await expect.poll(() => open.size).toBeGreaterThan(1)
    provider.reply = echo
    expect(await statusOf(thrifty.chat.completions.create(chatLine(0).body))).toBe(200)
    await thrifty.batches.cancel(started.id)
    await endOfBatch(thrifty, started)
  })

  test("a spent budget is each line's result", async () => {
    const budgeted = app.openai("budgeted")
    for (const _ of range(2)) await budgeted.chat.completions.create(chatLine(0).body)
    const { errors } = await runBatch(budgeted, chatLines(2))
    expect(errors.map(({ response }) => response.body.error.code)).toEqual([
      "insufficient_quota",
      "insufficient_quota",
    ])
  })

  test("a key that is revoked sends no more lines", async () => {
    const boss = { authorization: "Bearer boss" }
    const { key } = (await app.json("/admin/keys", { name: "ann" }, boss)).body
    const open = holdReplies(provider)
    const started = await startBatch(app.openai(key), chatLines(20))
    await expect.poll(() => open.size).toBe(8)
    expect((await app.json("/admin/keys/revoke", { name: "ann" }, boss)).status).toBe(200)
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 2000 })
    for (const response of open) response.end(chatAnswer())
    await expect
      .poll(
        () => app.log.filter(({ path, status }) => path === "/v1/chat/completions" && status === 401).length,
      )
      .toBe(12)
    expect(provider.requests).toHaveLength(8)
    expect(await statusOf(app.openai(key).batches.retrieve(started.id))).toBe(401)
  })

  test("a batch whose results fill the key's room stops, and keeps them", async () => {
    const small = await serveJobs("[server]\nresource_gb = 0.0001")
    small.provider.reply = chatAnswer("long ".repeat(4000))
    const { batch, output, errors } = await runBatch(small.openai(), chatLines(40))
    expect(batch).toMatchObject({
      status: "failed",
      errors: { data: [{ message: expect.stringContaining("resource_gb") }] },
    })
    expect(output.length).toBeGreaterThan(3)
    expect(errors.length).toBeGreaterThan(10)
    expect(output.length + errors.length).toBe(40)
  })
})

test("a batch that is deleted from the store is stopped, and leaves nothing behind", async () => {
  const open = holdReplies(provider)
  const files = async () =>
    (await app.json("/stored?kind=file&limit=1000", undefined, { "x-api-key": "me" })).body.data
  const before = await files()
  const { id, input_file_id } = await startBatch(openai, chatLines(20))
  await openai.files.delete(input_file_id)
  await expect.poll(() => open.size).toBe(8)
  const deleted = await fetch(`${app.url}/stored/${id}`, { method: "DELETE", headers: { "x-api-key": "me" } })
  expect(deleted.status).toBe(200)
  // Any new job makes the runner look at the queue, which it otherwise does every two seconds.
  await batches.create({ requests: [entry("a", { model: "nope" })] })
  await expect.poll(files).toEqual(before)
  await expect.poll(() => open.size).toBe(0)
  expect(provider.requests).toHaveLength(8)
})
