import { expect, test } from "vitest"
import { providerAdapters } from "../../adapters/registry.js"
import { requestOf } from "./random-replies.js"

test.each([
  ["openai-chat", { id: "r1", choices: [{ message: { content: "Hi" }, finish_reason: "stop" }] }],
  ["openai-responses", { id: "r1", status: "completed", output: [] }],
  ["openai-responses", { type: "response.created", response: { id: "r1" } }],
  ["anthropic", { type: "message_start", message: { id: "r1", content: [] } }],
  ["gemini", { responseId: "r1", candidates: [{ content: { parts: [{ text: "Hi" }] } }] }],
])("the start of a reply from %s has the provider's id for it", (protocol, event) => {
  const parser = providerAdapters[protocol].createStreamParser(requestOf(protocol), { model: "m" })
  expect(parser.push(JSON.stringify(event))[0]).toMatchObject({ type: "start", id: "r1" })
})
