import { expect, test, vi } from "vitest"
import { random, user } from "../../support/engine.js"
import { loadInProcess } from "../../support/in-process.js"
import { TOOLS_TEMPLATE } from "../../support/models.js"

const { model, generator } = await loadInProcess(await random({ template: TOOLS_TEMPLATE }))
const ask = await generator({})
const tokenize = vi.spyOn(model.native.tokenizer, "tokenize")

const HUGE = "word ".repeat(400_000)
const call = (json) => ({
  role: "assistant",
  tool_calls: [{ id: "c", function: { name: "f", arguments: json } }],
})
const result = (content) => ({ role: "tool", tool_call_id: "c", content })

test.each([
  ["a message", { messages: [user(HUGE)] }],
  ["a tool's result", { messages: [user("Go"), call("{}"), result(HUGE)] }],
  ["a call's arguments", { messages: [user("Go"), call(JSON.stringify({ HUGE })), result("")] }],
  ["earlier thinking", { messages: [user("Go"), { ...call("{}"), reasoning_content: HUGE }, result("")] }],
  [
    "a tool's description",
    { messages: [user("Go")], tools: [{ function: { name: "f", description: HUGE } }] },
  ],
  ["many empty messages", { messages: Array(50_000).fill(user("")) }],
])("a prompt made huge by %s is refused, with little of it tokenized", async (_, body) => {
  tokenize.mockClear()
  await expect(ask(body)).rejects.toThrow(/prompt is too long: \d{6,} tokens > 4096/)
  expect(tokenize.mock.calls.reduce((sum, [text]) => sum + text.length, 0)).toBeLessThan(20_000)
})
