import Anthropic from "@anthropic-ai/sdk"
import { describe, expect, test } from "vitest"
import { CLIENT_PROTOCOLS, CLIENTS, TOOLS } from "../support/clients.js"
import { PROTOCOLS, providersToml, scriptedProvider, sse, TURN, TURNS } from "../support/provider.js"
import { serve } from "../support/server.js"

const provider = await scriptedProvider()
const server = await serve(providersToml(provider.url))

const SEAL = "SEAL+/=="

/** What each provider must find in the second request of a tool loop, written in its own terms. */
const SECOND_REQUEST = {
  "openai-chat"({ messages: [, turn, ...results] }) {
    expect(turn).toMatchObject({ role: "assistant", content: TURN.text, reasoning_content: TURN.thinking })
    expect(
      turn.tool_calls.map(({ id, function: called }) => [id, called.name, JSON.parse(called.arguments)]),
    ).toEqual([
      ["c1", ...TURN.calls[0]],
      ["c2", ...TURN.calls[1]],
    ])
    expect(results).toEqual(["c1", "c2"].map((id) => ({ role: "tool", tool_call_id: id, content: "RESULT" })))
  },
  "openai-responses"({ input: [, reasoning, message, ...rest] }) {
    expect(reasoning).toMatchObject({
      type: "reasoning",
      id: "rs_1",
      encrypted_content: SEAL,
      summary: [{ text: TURN.thinking }],
    })
    expect(JSON.stringify(message.content)).toContain(TURN.text)
    expect(rest.map(({ type, call_id }) => `${type} ${call_id}`)).toEqual([
      "function_call c1",
      "function_call c2",
      "function_call_output c1",
      "function_call_output c2",
    ])
  },
  anthropic({ messages: [, turn, results] }) {
    expect(turn.content).toMatchObject(JSON.parse(TURNS.anthropic).content)
    expect(results.content).toEqual(
      ["c1", "c2"].map((id) => ({ type: "tool_result", tool_use_id: id, content: "RESULT" })),
    )
  },
  gemini({ contents: [, turn, results] }) {
    const parts = turn.parts.filter(({ thought }) => !thought)
    expect(
      parts.map(({ text, functionCall, thoughtSignature }) => [text ?? functionCall.name, thoughtSignature]),
    ).toEqual([
      [TURN.text, undefined],
      ["weather", SEAL],
      ["clock", undefined],
    ])
    expect(results.parts).toMatchObject(
      ["weather", "clock"].map((name) => ({ functionResponse: { name, response: { output: "RESULT" } } })),
    )
  },
  ollama({ messages: [, turn, ...results] }) {
    expect(turn).toMatchObject({ content: TURN.text, thinking: TURN.thinking })
    expect(turn.tool_calls.map(({ function: called }) => [called.name, called.arguments])).toEqual(TURN.calls)
    expect(results).toMatchObject(
      ["weather", "clock"].map((tool_name) => ({ role: "tool", tool_name, content: "RESULT" })),
    )
  },
}

describe.each(PROTOCOLS)("a provider of %s", (upstream) => {
  describe.each(CLIENT_PROTOCOLS)("and the SDK of %s", (client) => {
    test.each([false, true])(
      "complete a tool loop, with its thinking and its seal (stream: %s)",
      async (stream) => {
        const asked = { model: `${upstream}/m`, stream, tools: TOOLS }
        provider.reply = TURNS[upstream]
        const first = await CLIENTS[client](server.url, asked)
        expect(first).toMatchObject({ ...TURN, finish: "calls", usage: [30, 20] })
        if (client !== "ollama" && upstream !== "ollama") expect(first.cached).toBe(10)

        const second = await CLIENTS[client](server.url, { ...asked, history: first.history })
        SECOND_REQUEST[upstream](provider.last.body)
        expect(provider.last.text).not.toContain("DGM")
        // The provider has repeated its ids, and a client would take the new calls for the old ones.
        expect(new Set([...first.ids, ...second.ids]).size).toBe(4)
      },
    )
  })
})

test.each(CLIENT_PROTOCOLS)("a seal that the %s SDK holds never reaches another vendor", async (client) => {
  for (const issuer of ["anthropic", "gemini", "openai-responses"]) {
    provider.reply = TURNS[issuer]
    const { history } = await CLIENTS[client](server.url, { model: `${issuer}/m`, tools: TOOLS })
    for (const other of PROTOCOLS.filter((protocol) => protocol !== issuer)) {
      provider.reply = TURNS[other]
      await CLIENTS[client](server.url, { model: `${other}/m`, tools: TOOLS, history })
      expect(provider.last.text).not.toMatch(/SEAL|DGM/)
      if (other === "anthropic") expect(provider.last.text).not.toContain('"thinking"')
      if (other === "gemini")
        expect(provider.last.body.contents[1].parts.find((part) => part.functionCall).thoughtSignature).toBe(
          "skip_thought_signature_validator",
        )
    }
  }
})

test.each(["claude-cli/2.1.0 (external, cli)", "another-client/1.0"])(
  "signed text is the last block for %s",
  async (agent) => {
    provider.reply = sse(
      { candidates: [{ content: { parts: [{ text: "Done" }] } }] },
      { candidates: [{ content: { parts: [{ text: "", thoughtSignature: SEAL }] }, finishReason: "STOP" }] },
    )
    const { messages } = new Anthropic({
      baseURL: server.url,
      apiKey: "any",
      defaultHeaders: { "user-agent": agent },
    })
    const asked = { model: "gemini/m", max_tokens: 9, messages: [{ role: "user", content: "Hi" }] }
    for (const { content } of [await messages.create(asked), await messages.stream(asked).finalMessage()]) {
      expect(content.map(({ type }) => type)).toEqual(["text"])
      expect(content[0].text).toBe("Done")
    }
  },
)
