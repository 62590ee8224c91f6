import { fileURLToPath } from "node:url"
import { expect, test } from "vitest"
import { events } from "../../support/clients.js"
import { childIds, modelsToml, random, user } from "../../support/engine.js"
import { chatAnswer, scriptedProvider } from "../../support/provider.js"
import { serve } from "../../support/server.js"

const cloud = await scriptedProvider()
cloud.reply = chatAnswer()
const template = `{% for m in messages %}{% if m.content == "SPIN" %}
  {% for a in range(9999) %}{% for b in range(9999) %}{% for c in range(9999) %}{% endfor %}{% endfor %}{% endfor %}
{% endif %}{{ m.content }}{% endfor %}>`
const server = await serve(
  `[providers.cloud]\nprotocol = "openai-chat"\nbase_url = "${cloud.url}/v1"\n` +
    modelsToml({ m: await random({ template }) }, 'parallel = 3\nfallback = ["cloud/big"]'),
  {
    env: {
      NODE_OPTIONS: `--require ${JSON.stringify(fileURLToPath(new URL("faults.cjs", import.meta.url)))}`,
    },
  },
)
const CHAT = "/v1/chat/completions"
const ask = (content, more) => server.json(CHAT, { messages: [user(content)], max_tokens: 20, ...more })

test("llama.cpp's own failure falls back", async () => {
  const { status, headers } = await ask("FAIL")
  expect([status, headers.get("x-dragoman-backend"), cloud.requests.splice(0).length]).toEqual([
    200,
    "cloud/big",
    1,
  ])
})

test("a bug in the model's process is a 500 with its stack in the log, and does not fall back", async () => {
  const { status, body } = await ask("BUG")
  expect([status, JSON.stringify(body).includes("engine.mjs"), cloud.requests]).toEqual([500, false, []])
  await expect.poll(() => server.program.output).toMatch(/TypeError: a bug of ours.*engine\.mjs/s)
})

test.each([false, true])(
  "a grammar that llama.cpp refuses is a 400 and does not fall back (stream: %s)",
  async (stream) => {
    const { status, body } = await ask("Hi", { grammar: 'root ::= "REFUSE"', stream })
    expect([status, body.error.message, cloud.requests]).toEqual([400, expect.stringMatching(/grammar/), []])
  },
)

test("a request whose token runs away fails alone, and the answers that were under way continue", async () => {
  // The grammar counts, so an answer that started again or lost its place in the grammar would be wrong.
  const counting = Array.from({ length: 250 }, (_, n) => `${n},`).join("")
  const body = {
    messages: [user("Count")],
    grammar: `root ::= "${counting}"`,
    n: 2,
    logprobs: true,
    enable_thinking: false,
  }
  const stream = await server.request(CHAT, {
    ...body,
    stream: true,
    stream_options: { include_usage: true },
  })
  const runaway = await ask("Hi", { grammar: 'root ::= "RUNAWAY"' })
  expect([runaway.status, runaway.body.error.code]).toEqual([400, "runaway_request"])
  const text = await stream.text()
  const chunks = events(text.replace("data: [DONE]", ""))
  for (const index of [0, 1]) {
    const own = chunks.flatMap(({ choices }) => choices.filter((choice) => choice.index === index))
    expect(own.map(({ delta }) => delta.content ?? "").join("")).toBe(counting)
    expect(own.flatMap(({ logprobs }) => logprobs?.content ?? [])).toHaveLength(counting.length)
    expect(own.flatMap(({ finish_reason }) => finish_reason ?? [])).toEqual(["stop"])
  }
  expect(chunks.at(-1).usage).toMatchObject({
    prompt_tokens: 6,
    completion_tokens: 2 * (counting.length + 1),
  })
  // Only the answers under way can have started a second process.
  expect([childIds(server).length, cloud.requests]).toEqual([2, []])
})

test("a request whose template runs away fails alone, and a call that waited behind it is made again", async () => {
  const runaway = ask("SPIN")
  await expect
    .poll(async () => (await server.json("/inspector/overview")).body.models[0].local.running)
    .toBe(1)
  expect((await server.json("/tokenize", { content: "ab" })).body.tokens).toEqual([97, 98])
  expect([(await runaway).body.error.code, cloud.requests]).toEqual(["runaway_request", []])
})

test("a process that dies after much output is reported with its last lines", async () => {
  await ask("Hi", { grammar: 'root ::= "ABORT"' })
  await expect
    .poll(() => server.log().at(-1).attempts?.[0].error)
    .toMatch(/died \(SIGABRT\).*GGML_ASSERT\(cause\) failed/s)
})
