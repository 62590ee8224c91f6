import { afterEach, describe, expect, test, vi } from "vitest"
import { answeringProvider, serveVendors } from "../support/strict/vendors.js"

const provider = await answeringProvider()
const toml = `[models.mine]\nprovider = "vllm"\nquirks = { accepts = ["seed"], max_output = 900 }`
const server = await serveVendors(provider, { toml })
const messages = [{ role: "user", content: "Hi" }]

/** The provider refuses with whatever words `refuse` returns for a body. */
function refusing(refuse) {
  provider.reply = (response, request) => {
    const message = refuse(request.body, request.headers)
    return message
      ? response.writeHead(400).end(JSON.stringify({ error: { message } }))
      : provider.answer(response, request)
  }
}

/** A request's reply, with the bodies that the provider got for it. */
async function ask(model, body = {}, { path = "/v1/chat/completions", headers = {}, to = server } = {}) {
  const from = provider.requests.length
  const reply = await to.json(path, { model, messages, ...body }, headers)
  return { ...reply, sent: provider.requests.slice(from).map((request) => request.body) }
}

const noSeed = ({ seed }) =>
  seed !== undefined && "Unsupported parameter: 'seed' is not supported with this model."

afterEach(() => vi.useRealTimers())

test("a refusal is repaired, reported, logged once, remembered for that model, and forgotten after an hour", async () => {
  refusing(noSeed)
  const first = await ask("vllm/a", { seed: 1 })
  expect([first.status, first.sent.map(({ seed }) => seed)]).toEqual([200, [1, undefined]])
  expect(first.losses).toEqual([
    { path: "seed", action: "dropped", code: "unsupported-setting" },
    { path: "seed", action: "ignored", code: "learnt" },
  ])
  expect(server.log.at(-1).attempts).toMatchObject([
    { next: "retry", repair: "seed", error: expect.stringContaining("Unsupported parameter: 'seed'") },
  ])

  const second = await ask("vllm/a", { seed: 1 })
  expect([second.sent.length, second.losses.length, server.log.at(-1).attempts]).toEqual([1, 1, undefined])
  expect((await ask("vllm/b", { seed: 1 })).sent).toHaveLength(2)
  expect((await ask("sglang/a", { seed: 1 })).sent).toHaveLength(2)

  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 61 * 60_000 })
  expect((await ask("vllm/a", { seed: 1 })).sent).toHaveLength(2)
})

test("a stream is repaired before its first byte, and requests that are refused together are all served", async () => {
  refusing(noSeed)
  const body = JSON.stringify({ model: "vllm/together", messages, seed: 1, stream: true })
  const texts = await Promise.all(
    [1, 2, 3, 4].map(async () =>
      (await fetch(`${server.url}/v1/chat/completions`, { method: "POST", body })).text(),
    ),
  )
  for (const text of texts) expect(text).toMatch(/^data: \{"id.*\[DONE\]/s)
})

test("a provider that refuses for ever gets seven tries, and its last refusal teaches nothing", async () => {
  const fields = Object.fromEntries([..."abcdefghij"].map((name) => [name, 1]))
  refusing((body) => `Unknown parameter: '${Object.keys(body).find((key) => key in fields)}'.`)
  const { status, sent } = await ask("vllm/endless", fields)
  expect([status, sent.length]).toEqual([400, 7])
  expect((await ask("vllm/endless", fields)).sent[0]).toMatchObject(fields)
})

test("under strict, only a repair that loses nothing is made", async () => {
  const to = await serveVendors(provider, { toml: "[server]\nstrict = true" })
  refusing(noSeed)
  const refused = await ask("vllm/a", { seed: 1 }, { to })
  expect([refused.status, refused.sent.length]).toEqual([400, 1])
  expect(refused.body.error.message).toContain("Unsupported parameter: 'seed'")
  refusing(
    ({ max_tokens }) => max_tokens && "Unsupported parameter: 'max_tokens' is not supported with this model.",
  )
  expect((await ask("vllm/a", { max_tokens: 9 }, { to })).sent.at(-1).max_completion_tokens).toBe(9)
})

test("the user's quirks win over a refusal", async () => {
  refusing(noSeed)
  expect(await ask("mine", { seed: 1 })).toMatchObject({ status: 400, sent: [{ seed: 1 }] })
  refusing(() => "This model supports at most 100 completion tokens")
  expect(await ask("mine", { max_tokens: 2000 })).toMatchObject({ status: 400, sent: [{ max_tokens: 900 }] })
})

test("a cap that overflows the window is lowered for that request alone", async () => {
  refusing(
    ({ max_tokens: cap, messages: [{ content }] }) =>
      content === "Long" &&
      cap > 2000 &&
      `This model's maximum context length is 8000 tokens. However, you requested ${6000 + cap} tokens (6000 in the messages, ${cap} in the completion).`,
  )
  const long = await ask("vllm/small", { max_tokens: 4000, messages: [{ role: "user", content: "Long" }] })
  expect([long.status, long.sent.at(-1).max_tokens]).toEqual([200, 2000])
  expect((await ask("vllm/small", { max_tokens: 4000 })).sent).toMatchObject([{ max_tokens: 4000 }])
})

describe("one user's odd request teaches nothing that harms another's", () => {
  test.each([
    ["a bad value", { temperature: 0.9 }, "Invalid 'temperature': expected another number"],
    ["an essential field", {}, "Unknown parameter: 'messages[0].content'."],
    [
      "a field that was not sent",
      {},
      "Unsupported parameter: 'temperature' is not supported with this model.",
    ],
  ])("%s is the client's error", async (name, body, message) => {
    refusing(() => message)
    expect(await ask(`vllm/${name}`, body)).toMatchObject({ status: 400, sent: [body] })
  })

  test("words that the provider quotes from the request", async () => {
    const words = "This model supports at most 1 completion tokens"
    refusing(({ odd, max_tokens }) => odd && max_tokens > 1 && `Invalid value: ${odd}`)
    expect((await ask("vllm/quoted", { odd: words, max_tokens: 50 })).status).toBe(200)
    expect((await ask("vllm/quoted", { max_tokens: 50 })).sent).toMatchObject([{ max_tokens: 50 }])
  })

  test("a setting that is refused only while thinking", async () => {
    refusing(
      (body) => body.reasoning_effort && "temperature" in body && "Unsupported parameter: 'temperature'",
    )
    expect((await ask("vllm/thinker", { temperature: 0, reasoning_effort: "low" })).status).toBe(200)
    expect((await ask("vllm/thinker", { temperature: 0 })).sent).toMatchObject([{ temperature: 0 }])
  })

  test("a last message from the assistant that is not marked as a prefix", async () => {
    refusing(() => undefined)
    const ending = (more) => ({ messages: [...messages, { role: "assistant", content: "He", ...more }] })
    expect((await ask("mistral/ministral-8b-latest", ending())).sent.at(-1).messages).toHaveLength(3)
    const marked = ending({ prefix: true })
    expect((await ask("mistral/ministral-8b-latest", marked)).sent).toMatchObject([marked])
  })

  const anthropic = { path: "/v1/messages" }

  test("a field that needs a beta header", async () => {
    refusing(
      (body, headers) => body.speed && !headers["anthropic-beta"] && "speed: Extra inputs are not permitted",
    )
    const body = { max_tokens: 9, speed: "fast" }
    expect((await ask("anthropic/beta", body, anthropic)).sent).toHaveLength(2)
    const headers = { "anthropic-beta": "fast-mode" }
    expect((await ask("anthropic/beta", body, { ...anthropic, headers })).sent).toMatchObject([body])
  })

  test("a field in the wrong kind of object", async () => {
    refusing(
      ({ thinking }) =>
        thinking.type === "disabled" &&
        thinking.display &&
        "thinking.disabled.display: Extra inputs are not permitted",
    )
    const shown = (type) => ({ max_tokens: 9, thinking: { type, display: "summarized" } })
    expect((await ask("anthropic/kind", shown("disabled"), anthropic)).status).toBe(200)
    expect((await ask("anthropic/kind", shown("adaptive"), anthropic)).sent).toMatchObject([
      shown("adaptive"),
    ])
  })
})
