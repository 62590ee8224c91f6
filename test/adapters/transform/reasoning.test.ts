import { expect, test } from "vitest"
import { PROTOCOLS } from "../../support/provider.js"
import { translate } from "../../support/translate.js"
import { messages, result, user } from "../chat-messages.js"

const thinking = (n) => ({
  type: "thinking",
  thinking: n === 1 ? "" : `Thought ${n}`,
  signature: `sig${n}`,
})
const use = (id) => ({ type: "tool_use", id, name: "f", input: {} })
const history = [
  user([{ type: "text", text: "Hi" }]),
  {
    role: "assistant",
    content: [thinking(1), use("a"), { type: "redacted_thinking", data: "xyz" }, thinking(2), use("b")],
  },
  user([
    { type: "tool_result", tool_use_id: "a" },
    { type: "tool_result", tool_use_id: "b", content: "B", is_error: true },
  ]),
]

test("Anthropic gets its own history back with its order, signatures, empty thinking and empty results", () => {
  expect(translate("anthropic", "anthropic", { messages: history })).toMatchObject({
    body: { messages: history },
    lost: [],
  })
})

test("an empty tool result still answers its call in another protocol", () => {
  expect(translate("anthropic", "openai-chat", { messages: history }).body.messages[2]).toEqual(
    result("a", ""),
  )
})

test("another vendor's signature is dropped and reported, and its thinking goes to a provider that takes thinking back", () => {
  const { body, lost } = translate("anthropic", "openai-chat", { messages: history }, "deepseek")
  expect(body.messages[1].reasoning_content).toBe("Thought 2")
  expect(JSON.stringify(body)).not.toMatch(/sig\d|xyz/)
  expect(lost).toContain("dropped messages[1].signature")
})

test("unsigned thinking is not sent to Anthropic, and no signature is invented", () => {
  const { body, lost } = translate("openai-chat", "anthropic", {
    messages: [user("Hi"), { role: "assistant", content: "A", reasoning_content: "T" }],
  })
  expect([body.messages[1].content, lost]).toEqual([
    [{ type: "text", text: "A" }],
    ["dropped messages[1].thinking"],
  ])
})

test.each([
  ["openai-chat", { messages, reasoning_effort: "high" }],
  ["openai-responses", { input: "Hi", reasoning: { effort: "high" } }],
  ["anthropic", { messages, thinking: { type: "adaptive" }, output_config: { effort: "high" } }],
  ["gemini", { contents: "Hi", generationConfig: { thinkingConfig: { thinkingLevel: "HIGH" } } }],
  ["ollama", { messages, think: "high" }],
])("an effort from %s reaches every other protocol", (from, body) => {
  const expected = {
    "openai-chat": { reasoning_effort: "high" },
    "openai-responses": { reasoning: { effort: "high" }, include: ["reasoning.encrypted_content"] },
    anthropic: { thinking: { type: "adaptive" }, output_config: { effort: "high" } },
    gemini: { generationConfig: { thinkingConfig: { thinkingBudget: 16_384, includeThoughts: true } } },
    ollama: { think: "high" },
  }
  for (const to of PROTOCOLS.filter((other) => other !== from))
    expect(translate(from, to, body)).toMatchObject({ body: expected[to], lost: [] })
})

test("a thinking budget stays a budget or becomes an effort, and leaves room for Anthropic's answer", () => {
  const asked = (thinkingBudget, more) => ({
    contents: "Hi",
    generationConfig: { thinkingConfig: { thinkingBudget }, ...more },
  })
  expect(translate("gemini", "anthropic", asked(5000)).body).toMatchObject({
    thinking: { type: "enabled", budget_tokens: 5000 },
    max_tokens: 13_192,
  })
  expect(
    translate("gemini", "anthropic", asked(5000, { maxOutputTokens: 4000, temperature: 0 })),
  ).toMatchObject({
    body: { thinking: { budget_tokens: 2000 }, max_tokens: 4000 },
    lost: ["changed reasoning", "dropped temperature"],
  })
  expect(translate("gemini", "openai-chat", asked(5000))).toMatchObject({
    body: { reasoning_effort: "medium" },
    lost: ["changed reasoning"],
  })
  expect(translate("gemini", "openai-chat", asked(0), "vllm").body.chat_template_kwargs).toEqual({
    enable_thinking: false,
  })
})
