import { describe, expect, test } from "vitest"
import { CLIENTS, openai, TOOLS } from "../support/clients.js"
import { chatStream, PROTOCOLS, providersToml, scriptedProvider, sse } from "../support/provider.js"
import { serve } from "../support/server.js"

// Replies that real providers send, which are broken or only look so.

const provider = await scriptedProvider()
const server = await serve(providersToml(provider.url))
const messages = [{ role: "user", content: "Hi" }]
const event = (type, fields) => ({ type, ...fields })

/** One call to `weather` whose arguments come in these deltas, in each protocol that streams them as text. */
const CALL_IN = {
  "openai-chat": (deltas, name = "weather") =>
    chatStream(
      ...deltas.map((text) => ({
        tool_calls: [{ index: 0, id: "c1", function: { name, arguments: text } }],
      })),
      { finish_reason: "tool_calls" },
    ),
  "openai-responses": (deltas, name = "weather") =>
    sse(
      event("response.output_item.added", {
        output_index: 0,
        item: { type: "function_call", call_id: "c1", name },
      }),
      ...deltas.map((delta) => event("response.function_call_arguments.delta", { output_index: 0, delta })),
      event("response.completed", { response: { output: [] } }),
    ),
  anthropic: (deltas, name = "weather") =>
    sse(
      event("message_start", { message: {} }),
      event("content_block_start", {
        index: 0,
        content_block: { type: "tool_use", id: "c1", name, input: {} },
      }),
      ...deltas.map((partial_json) =>
        event("content_block_delta", { index: 0, delta: { type: "input_json_delta", partial_json } }),
      ),
      event("content_block_stop", { index: 0 }),
      event("message_delta", { delta: { stop_reason: "tool_use" } }),
      event("message_stop"),
    ),
}

/** The outcome for every SDK, streamed and not. */
function askAll(upstream, clients = PROTOCOLS) {
  const asked = clients.flatMap((client) =>
    [true, false].map((stream) =>
      CLIENTS[client](server.url, { model: `${upstream}/m`, stream, tools: TOOLS }),
    ),
  )
  return Promise.allSettled(asked)
}

async function expectAllToFail(upstream, words, clients = PROTOCOLS) {
  const outcomes = await askAll(upstream, clients)
  expect(outcomes.map(({ status }) => status)).toEqual(outcomes.map(() => "rejected"))
  const { body } = await server.json("/v1/chat/completions", { model: `${upstream}/m`, messages })
  expect(body.error.message).toContain(words)
}

describe.each(Object.keys(CALL_IN))("a call's arguments from %s", (upstream) => {
  const ARGUMENTS = '{"city":"a \\"}\\\\"}'

  test.each([
    ["after a placeholder", ["{}", ARGUMENTS.slice(0, 12), ARGUMENTS.slice(12)]],
    ["after null", ["null", ARGUMENTS]],
    ["encoded twice", JSON.stringify(ARGUMENTS).match(/.{1,5}/g)],
  ])("are read %s", async (_, deltas) => {
    provider.reply = CALL_IN[upstream](deltas)
    for (const { value } of await askAll(upstream))
      expect(value.calls).toEqual([["weather", JSON.parse(ARGUMENTS)]])
  })

  test("are an error if they stop half-way, though the reply ends normally", async () => {
    provider.reply = CALL_IN[upstream](['{"city":"Par'])
    await expectAllToFail(upstream, "in the middle of a tool call")
  })

  test.each(["find", "mcp__notes.find"])("reach the one namespaced tool that %s can mean", async (name) => {
    provider.reply = CALL_IN[upstream](["{}"], name)
    const tools = [{ type: "namespace", name: "mcp__notes", tools: [{ type: "function", name: "find" }] }]
    const { output } = await openai(server.url).responses.create({
      model: `${upstream}/m`,
      input: "Hi",
      tools,
    })
    expect(output).toMatchObject([{ name: "find", namespace: "mcp__notes" }])
  })
})

test("a call that stops at the request's token limit ends as length, whatever the provider calls it", async () => {
  provider.reply = CALL_IN["openai-chat"](['{"city":"Par'])
  const { body } = await server.json("/v1/chat/completions", {
    model: "openai-chat/m",
    messages,
    max_tokens: 7,
  })
  expect(body.choices[0].finish_reason).toBe("length")
})

const BEGUN = sse({ choices: [{ delta: { content: "Begun" } }] })
const ERROR = { error: { code: 500, message: "It broke" } }

test.each([
  ["an SSE error field", `${BEGUN}error: ${JSON.stringify(ERROR.error)}\n\n`, "It broke"],
  ["a line of bare JSON", `${BEGUN}${JSON.stringify(ERROR)}\n`, "It broke"],
  ["indented bare JSON", `${BEGUN}${JSON.stringify(ERROR, null, 2)}\n\n`, "It broke"],
  ["an event that has only a detail", BEGUN + sse({ detail: "It broke" }), "It broke"],
  ["nothing at all", "", "without an answer"],
])("a stream with %s before its [DONE] is an error to every client", async (_, body, words) => {
  provider.reply = body + sse("[DONE]")
  await expectAllToFail("openai-chat", words)
})

test("Gemini giving up on a call is an error to other clients, and its own finish reason to Gemini's", async () => {
  provider.reply = sse({ candidates: [{ finishReason: "MALFORMED_FUNCTION_CALL" }] })
  await expectAllToFail(
    "gemini",
    "MALFORMED_FUNCTION_CALL",
    PROTOCOLS.filter((client) => client !== "gemini"),
  )
  const { body } = await server.json("/v1beta/models/gemini/m:generateContent", { contents: "Hi" })
  expect(body.candidates[0].finishReason).toBe("MALFORMED_FUNCTION_CALL")
})

test.each([
  [{ message: "Quota exceeded", details: [{ "@type": "google.rpc.RetryInfo", retryDelay: "37s" }] }, "37"],
  [{ message: "Rate limit reached. Please try again in 1m2.5s." }, "63"],
  [{ message: "Rate limit reached. Please try again in 250ms." }, "1"],
])("a wait that %j names is the client's Retry-After", async (error, seconds) => {
  provider.reply = { status: 429, body: { error } }
  const { headers } = await server.json("/v1/chat/completions", { model: "gemini/m", messages })
  expect(headers.get("retry-after")).toBe(seconds)
})

test.each([
  [
    "This model's maximum context length is 8192 tokens. However, you requested 500 output tokens and your prompt contains at least 7693 input tokens",
    "8193 tokens > 8192",
  ],
  ["input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000", "222000 tokens > 200000"],
  [
    "Prompt contains 40,000 tokens, too large for model with 32768 maximum context length",
    "40000 tokens > 32768",
  ],
  [
    "Trying to keep the first 5000 tokens. The model is loaded with context length of only 4096 tokens",
    "5000 tokens > 4096",
  ],
  [
    "Please reduce the length of the messages or completion. Current length is 9000 while limit is 8192",
    "9000 tokens > 8192",
  ],
  ["The input token count exceeds the maximum number of tokens allowed 1048576."],
  ["prompt too long; exceeded max context length by 77 tokens"],
  ["Context size has been exceeded."],
  ["Input is too long for requested model."],
])("%j is an overflow to the client", async (message, numbers) => {
  provider.reply = { status: 400, body: { error: { message } } }
  const { error } = (await server.json("/v1/messages", { model: "openai-chat/m", messages })).body
  expect(error.message).toMatch(/^prompt is too long/)
  expect(/\d+ tokens > \d+/.exec(error.message)?.[0]).toBe(numbers)
  const chat = await server.json("/v1/chat/completions", { model: "openai-chat/m", messages })
  expect(chat.body.error.code).toBe("context_length_exceeded")
})

test("two messages in one reply are kept apart for clients that get one text", async () => {
  const message = (text, phase) => ({ type: "message", phase, content: [{ type: "output_text", text }] })
  provider.reply = {
    output: [message("Checking now", "commentary"), message("It is sunny.", "final_answer")],
  }
  for (const { value } of await askAll("openai-responses", ["openai-chat", "gemini", "ollama"]))
    expect(value.text).toBe("Checking now\n\nIt is sunny.")
})

test("usage counts every iteration that the provider bills, and the client's figures stay", async () => {
  const counts = (input_tokens, output_tokens) => ({ input_tokens, output_tokens })
  const iterations = [
    { type: "compaction", ...counts(9000, 300) },
    { type: "message", ...counts(200, 10) },
  ]
  provider.reply = { type: "message", content: [], usage: { ...counts(200, 10), iterations } }
  const { body } = await server.json("/v1/messages", { model: "anthropic/compacting", messages })
  expect(body.usage).toMatchObject(counts(200, 10))
  const { usage } = (await server.json("/usage")).body
  expect(usage.find(({ model }) => model === "anthropic/compacting")).toMatchObject(counts(9200, 310))
})
