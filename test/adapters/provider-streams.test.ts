import { once } from "node:events"
import { describe, expect, test } from "vitest"
import { CLIENTS, events, TOOLS } from "../support/clients.js"
import {
  chatAnswer,
  chatStream,
  PROTOCOLS,
  providersToml,
  scriptedProvider,
  sse,
  TURNS,
} from "../support/provider.js"
import { serve } from "../support/server.js"

const provider = await scriptedProvider()
const server = await serve(
  `${providersToml(provider.url)}
[models.raw]
provider = "openai-chat"
extract = true
[models.opened]
provider = "openai-chat"
extract = "glm"
starts_thinking = true`,
)

const messages = [{ role: "user", content: "Hi" }]
const call = (index, id, name, text) => ({ tool_calls: [{ index, id, function: { name, arguments: text } }] })
const stop = (finish_reason = "stop") => ({ finish_reason })
const TWO_CALLS = {
  calls: [
    ["weather", { city: "A" }],
    ["weather", { city: "B" }],
  ],
  finish: "calls",
}

const QUIRKS = [
  [
    "two whole calls at one index",
    [call(0, "a", "weather", '{"city":"A"}'), call(0, "b", "weather", '{"city":"B"}'), stop()],
    TWO_CALLS,
  ],
  [
    "two whole calls at one index, without ids",
    [call(-1, "", "weather", '{"city":"A"}'), call(-1, null, "weather", '{"city":"B"}'), stop()],
    TWO_CALLS,
  ],
  [
    "two calls with one id",
    [call(1, "a", "weather", '{"city":"A"}'), call(2, "a", "weather", '{"city":"B"}'), stop()],
    TWO_CALLS,
  ],
  [
    "calls whose arguments interleave",
    [
      call(0, "a", "weather", '{"city"'),
      call(1, "b", "weather", '{"city"'),
      call(0, null, null, ':"A"}'),
      call(1, null, null, ':"B"}'),
      stop(),
    ],
    TWO_CALLS,
  ],
  [
    "a name on every delta",
    [call(0, "a", "weather", '{"city"'), call(0, "a", "weather", ':"A"}'), stop()],
    { calls: [["weather", { city: "A" }]] },
  ],
  ["a call with no arguments", [call(0, "a", "clock", ""), stop("tool_calls")], { calls: [["clock", {}]] }],
  [
    "arguments of null, in pieces",
    [call(0, "a", "clock", "nu"), call(0, null, null, "ll"), stop("tool_calls")],
    { calls: [["clock", {}]] },
  ],
  [
    "reasoning and text in one chunk",
    [{ reasoning: "A" }, { reasoning: "B", content: "C" }, { content: "D" }, stop()],
    { thinking: "AB", text: "CD" },
  ],
  [
    "an answer after its finish",
    [{ content: "A" }, stop(), { content: "B" }],
    { text: "AB", finish: "stop" },
  ],
  ["a finish of tool_calls without any call", [{ content: "A" }, stop("tool_calls")], { finish: "stop" }],
  ["a finish reason that no protocol has", [{ content: "A" }, stop("eos")], { finish: "stop" }],
]

describe.each(PROTOCOLS)("the SDK of %s", (client) => {
  const ask = (more) =>
    CLIENTS[client](server.url, { model: "openai-chat/m", stream: true, tools: TOOLS, ...more })

  test.each(QUIRKS)("reads %s", async (_, deltas, expected) => {
    provider.reply = chatStream(...deltas)
    for (const stream of [true, false]) {
      const reply = await ask({ stream })
      expect(reply).toMatchObject(expected)
      expect(new Set(reply.ids.filter(Boolean)).size).toBe(reply.calls.length)
    }
  })

  test.each(PROTOCOLS)("fails when a provider of %s closes before it has finished", async (upstream) => {
    const half = {
      "openai-chat": sse({ choices: [{ delta: { content: "Half" } }] }),
      "openai-responses": sse({ type: "response.output_text.delta", output_index: 0, delta: "Half" }),
      anthropic: sse(
        { type: "message_start", message: {} },
        { type: "content_block_start", index: 0, content_block: { type: "text", text: "Half" } },
      ),
      gemini: sse({ candidates: [{ content: { parts: [{ text: "Half" }] } }] }),
      ollama: '{"message":{"content":"Half"}}\n',
    }[upstream]
    for (const reply of [
      half,
      `${half}data: {"cut`,
      (response) => response.write(half, () => response.destroy()),
    ]) {
      provider.reply = reply
      for (const stream of [true, false])
        await expect(ask({ model: `${upstream}/m`, stream })).rejects.toThrow()
    }
  })

  test("gets thinking and calls parsed from the provider's text when the model sets `extract`", async () => {
    const pieces = (text) => chatStream(...text.match(/.{1,3}/gs).map((content) => ({ content })), stop())
    const expected = {
      thinking: "Hm.",
      text: "Yes.",
      calls: [["weather", { city: "A", days: 2 }]],
      finish: "calls",
      usage: [11, 7],
    }
    provider.reply = pieces(
      "<think>Hm.</think>Yes.\n<tool_call>\n<function=weather>\n<parameter=city>\nA\n</parameter>\n<parameter=days>\n2\n</parameter>\n</function>\n</tool_call>",
    )
    expect(await ask({ model: "raw" })).toMatchObject(expected)
    expect((await ask({})).text).toContain("<think>")
    provider.reply = pieces(
      "Hm.</think>Yes.<tool_call>weather<arg_key>city</arg_key><arg_value>A</arg_value><arg_key>days</arg_key><arg_value>2</arg_value></tool_call>",
    )
    expect(await ask({ model: "opened" })).toMatchObject(expected)
  })

  test("gets a call that ends the provider's thinking, unless an answer follows", async () => {
    const written = '<tool_call>\n{"name": "weather", "arguments": {"city": "A"}}\n</tool_call>\n'
    const thinking = `I could use ${written}or not.\n`
    const pieces = (thinking + written).match(/.{1,3}/gs).map((reasoning_content) => ({ reasoning_content }))
    provider.reply = chatStream(...pieces, { content: "\n" }, stop())
    expect(await ask({ model: "raw" })).toMatchObject({
      thinking,
      calls: [["weather", { city: "A" }]],
      finish: "calls",
    })
    provider.reply = chatStream(...pieces, { content: "No." }, stop())
    expect(await ask({ model: "raw" })).toMatchObject({
      thinking: thinking + written,
      text: "No.",
      calls: [],
    })
  })
})

test("a chat stream has one id, the role once, usage only if asked for, and [DONE]", async () => {
  provider.reply = TURNS.anthropic
  const read = async (more) =>
    events(
      await (
        await server.request("/v1/chat/completions", {
          model: "anthropic/m",
          messages,
          stream: true,
          ...more,
        })
      ).text(),
    )
  const chunks = await read({})
  expect(chunks.pop()).toBe("[DONE]")
  expect([...new Set(chunks.map(({ id, model, object }) => `${id} ${model} ${object}`))]).toEqual([
    expect.stringMatching(/^chatcmpl-\w+ anthropic\/m chat.completion.chunk$/),
  ])
  expect(chunks.map(({ choices }) => choices[0].delta.role).filter(Boolean)).toEqual([
    chunks[0].choices[0].delta.role,
  ])
  expect(chunks.some((chunk) => "usage" in chunk)).toBe(false)
  expect((await read({ stream_options: { include_usage: true } })).at(-2)).toMatchObject({
    choices: [],
    usage: { total_tokens: 50 },
  })
})

test("content is null beside calls, and big integers in arguments survive as text", async () => {
  provider.reply = chatStream(call(0, "a", "f", '{"2":1,"1":12345678901234567890}'), stop())
  const { message } = (await server.json("/v1/chat/completions", { model: "openai-chat/m", messages })).body
    .choices[0]
  expect([message.content, message.tool_calls[0].function.arguments]).toEqual([
    null,
    '{"2":1,"1":12345678901234567890}',
  ])
})

test("Anthropic's clients get no empty block where reasoning turns to text", async () => {
  provider.reply = chatStream(
    { role: "assistant", content: "" },
    { reasoning_content: "A", content: "" },
    { content: "B", reasoning_content: "" },
    stop(),
  )
  const streamed = events(
    await (await server.request("/v1/messages", { model: "openai-chat/m", messages, stream: true })).text(),
  )
  expect(
    streamed.map(({ type, content_block, delta }) => content_block?.type ?? delta?.type ?? type),
  ).toEqual([
    ...["message_start", "thinking", "thinking_delta", "signature_delta", "content_block_stop"],
    ...["text", "text_delta", "content_block_stop", "message_delta", "message_stop"],
  ])
})

test("Gemini streams as one JSON array when SSE is not asked for", async () => {
  provider.reply = chatAnswer()
  const { body } = await server.json("/v1beta/models/openai-chat/m:streamGenerateContent", { contents: "Hi" })
  expect(body.map(({ candidates: [one] }) => one.finishReason ?? one.content.parts[0].text)).toEqual([
    "Hello",
    "STOP",
  ])
})

test.each([true, false])(
  "a client that hangs up closes the provider's connection (stream: %s)",
  async (stream) => {
    const hangUp = new AbortController()
    const closed = new Promise((resolve) => {
      provider.reply = (response) =>
        response.write(sse({ choices: [{ delta: { content: "On" } }] }), () =>
          resolve([once(response, "close")]),
        )
    })
    server
      .request("/v1/chat/completions", { model: "openai-chat/m", messages, stream }, {}, hangUp.signal)
      .catch(() => {})
    const [closing] = await closed
    hangUp.abort()
    await expect(closing).resolves.toEqual([])
  },
)
