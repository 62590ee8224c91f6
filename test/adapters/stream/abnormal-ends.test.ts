import { describe, expect, test } from "vitest"
import { Losses } from "../../../adapters/internal/losses.js"
import { providerAdapters } from "../../../adapters/registry.js"
import { sse } from "../../support/provider.js"

const TARGET = { model: "m" }
const chatCall = { index: 0, id: "c", function: { name: "f", arguments: "{}" } }
const toolUse = { type: "tool_use", id: "c", name: "f", input: { a: 1 } }
const text = { type: "text", text: "Hi" }

/** Each protocol's replies that end with `word`, whole and streamed, with a call or with text. */
const REPLIES = {
  "openai-chat": (word, calls) => {
    const message = calls ? { tool_calls: [chatCall] } : { content: "Hi" }
    return [
      JSON.stringify({ choices: [{ message, finish_reason: word }] }),
      sse({ choices: [{ delta: message }] }, { choices: [{ delta: {}, finish_reason: word }] }, "[DONE]"),
    ]
  },
  anthropic: (stop_reason, calls) => [
    JSON.stringify({ type: "message", content: [calls ? toolUse : text], stop_reason }),
    sse(
      { type: "message_start", message: {} },
      { type: "content_block_start", index: 0, content_block: calls ? toolUse : text },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason } },
      { type: "message_stop" },
    ),
  ],
  gemini: (finishReason, calls) => {
    const content = { parts: [calls ? { functionCall: { name: "f" } } : { text: "Hi" }] }
    const event = { candidates: [{ content, finishReason }] }
    return [JSON.stringify(event), sse(event)]
  },
  ollama: (done_reason, calls) => {
    const message = calls ? { tool_calls: [{ function: { name: "f" } }] } : { content: "Hi" }
    return [JSON.stringify({ message, done: true, done_reason })]
  },
  bedrock: (stopReason, calls) => {
    const content = [calls ? { toolUse: { toolUseId: "c", name: "f", input: {} } } : { text: "Hi" }]
    return [JSON.stringify({ output: { message: { role: "assistant", content } }, stopReason })]
  },
  "openai-responses": (reason, calls) => {
    const call = { type: "function_call", call_id: "c", name: "f", arguments: "{}" }
    const output = [calls ? call : { type: "message", content: [{ type: "output_text", text: "Hi" }] }]
    const response = { output, incomplete_details: { reason } }
    return [
      JSON.stringify({ ...response, status: "incomplete" }),
      sse({ type: "response.incomplete", response }),
    ]
  },
}

const BODIES = { "openai-responses": { input: "Hi" }, gemini: { contents: "Hi" } }

function requestOf(client) {
  const body = BODIES[client] ?? { messages: [{ role: "user", content: "Hi" }] }
  return providerAdapters[client].parseRequest({ body }, new Losses())
}

const strangerTo = (protocol) => requestOf(protocol === "openai-chat" ? "anthropic" : "openai-chat")

function reasonsOf(protocol, word, calls) {
  const read = (body) => providerAdapters[protocol].parseResponse(body, strangerTo(protocol), TARGET)
  return new Set(REPLIES[protocol](word, calls).map((body) => read(body).choices[0].finish.reason))
}

describe.each([
  ...Object.keys(REPLIES).map((protocol) => [protocol, "something_new"]),
  ["anthropic", "schema_enforcement_failed"],
  ["gemini", "TOO_MANY_TOOL_CALLS"],
  ["gemini", "NO_IMAGE"],
  ["openai-chat", "abort"],
  ["bedrock", "malformed_tool_use"],
])("%s's end %s", (protocol, word) => {
  test.each([false, true])("is an error that names it (with a call: %s)", (calls) => {
    for (const body of REPLIES[protocol](word, calls))
      expect(() => providerAdapters[protocol].parseResponse(body, strangerTo(protocol), TARGET)).toThrow(word)
  })

  test("leaves no finished call in the stream before the error", () => {
    const streamed = REPLIES[protocol](word, true).find((body) => body.startsWith("data:"))
    const parser = providerAdapters[protocol].createStreamParser(strangerTo(protocol), TARGET)
    expect(() => [parser.push(streamed ?? REPLIES[protocol](word, true)[0]), parser.end()]).toThrow(word)
    if (streamed) expect(parser.salvage().map(({ type }) => type)).not.toContain("part-end")
  })
})

test.each([
  ["anthropic", "pause_turn"],
  ["anthropic", "server_timeout"],
  ["gemini", "CONTINUATION"],
])(
  "%s's %s is a cut-off answer to another protocol's client, and an error if it has a call",
  (protocol, word) => {
    expect(reasonsOf(protocol, word, false)).toEqual(new Set(["length"]))
    expect(() => reasonsOf(protocol, word, true)).toThrow(word)
  },
)

test.each([
  ["anthropic", "schema_enforcement_failed"],
  ["gemini", "CONTINUATION"],
])("%s's own client gets %s, and an unknown word unless there is a call to run", (protocol, word) => {
  const adapter = providerAdapters[protocol]
  const request = requestOf(protocol)
  function written(end, calls) {
    const response = adapter.parseResponse(REPLIES[protocol](end, calls)[0], request, TARGET)
    return JSON.stringify(adapter.formatResponse(response, request, { losses: new Losses() }))
  }
  expect(written(word, true)).toContain(word)
  expect(written("something_new", false)).toContain("something_new")
  expect(() => written("something_new", true)).toThrow("something_new")
})

test.each(["stop", "eos", "eos_token", "end_turn", "COMPLETE", "tool_calls"])(
  "%s is a normal end, whichever protocol borrows it",
  (word) => {
    for (const protocol of Object.keys(REPLIES).filter((name) => name !== "openai-responses")) {
      expect(reasonsOf(protocol, word, false), protocol).toEqual(new Set(["stop"]))
      expect(reasonsOf(protocol, word, true), protocol).toEqual(new Set(["tool-calls"]))
    }
  },
)
