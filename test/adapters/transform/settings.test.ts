import { expect, test } from "vitest"
import { translate } from "../../support/translate.js"
import { messages, user } from "../chat-messages.js"

test("settings that the client left out stay out, unless the target requires them", () => {
  const nulls = {
    temperature: null,
    stop: null,
    tools: null,
    tool_choice: null,
    max_tokens: 0,
    stream: null,
    future: null,
  }
  expect(translate("openai-chat", "anthropic", { messages, ...nulls })).toMatchObject({ lost: [] })
  expect(Object.keys(translate("openai-chat", "anthropic", { messages, ...nulls }).body)).toEqual([
    "model",
    "max_tokens",
    "messages",
  ])
  expect(Object.keys(translate("openai-chat", "gemini", { messages, ...nulls }).body)).toEqual(["contents"])
})

test("unknown fields go on to the same protocol, except one that names a host", () => {
  const asked = {
    messages: [{ ...user("Hi"), mood: "calm" }],
    future: { a: 1 },
    nvext: { top_k: 3, hint: 1, metadata_upload: { url: "elsewhere" } },
  }
  expect(translate("openai-chat", "openai-chat", asked).body).toEqual({
    ...asked,
    model: "m",
    nvext: { top_k: 3, hint: 1 },
  })
  expect(translate("openai-chat", "anthropic", asked)).toMatchObject({
    body: { top_k: 3 },
    lost: ["dropped future", "dropped nvext.hint", "dropped messages[0].mood"],
  })
})

test("another protocol's sampling settings go only to a chat server that is known to take it", () => {
  const asked = { messages, stream: false, options: { top_k: 4, min_p: 0.1, repeat_penalty: 1.2, seed: 7 } }
  expect(translate("ollama", "openai-chat", asked).lost).toEqual([
    "dropped top_k",
    "dropped min_p",
    "dropped repeat_penalty",
  ])
  expect(translate("ollama", "openai-chat", asked, "vllm")).toMatchObject({
    body: { top_k: 4, min_p: 0.1, repetition_penalty: 1.2, seed: 7 },
    lost: [],
  })
  expect(translate("ollama", "openai-chat", asked, "mistral").body).toEqual({
    model: "m",
    messages,
    random_seed: 7,
  })
})

test("cache marks map between Anthropic and the providers that have them", () => {
  const asked = {
    system: [{ type: "text", text: "Rules", cache_control: { type: "ephemeral", ttl: "1h" } }],
    messages,
  }
  const { body } = translate("anthropic", "openai-chat", asked, "openrouter")
  expect(body.messages[0].content).toEqual(asked.system)
  expect(translate("openai-chat", "anthropic", body).body.system).toEqual(asked.system)
  expect(translate("anthropic", "openai-chat", asked)).toMatchObject({
    body: { messages: [{ content: "Rules" }, {}] },
    lost: ["ignored system.cache_control"],
  })
})
