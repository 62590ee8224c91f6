import { join } from "node:path"
import { expect, test } from "vitest"
import { CLIENTS } from "../support/clients.js"
import { system, user } from "../support/engine.js"
import { PEERS } from "../support/processes.js"
import { PROTOCOLS } from "../support/provider.js"
import { serve } from "../support/server.js"
import { QUESTION } from "./peers.js"

// SmolLM3 thinks, and was trained on calls. Its prompt holds today's date, so its words differ from day to day:
// each question has one obvious answer. On two cores it reads about 40 tokens a second, so all requests share
// one short system prompt.

const MODEL = join(PEERS, "home/models/HuggingFaceTB/SmolLM3-3B/SmolLM3-3B-Q8_0.gguf")
const server = await serve(`[models.smol]\ngguf = '${MODEL}'\ncontext = 2048\nparallel = 2\n`)

const RULES = "Be brief."
const WEATHER = {
  name: "get_weather",
  description: "Gets the weather.",
  parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
}

/** In each protocol's words: the system prompt, a greedy answer of bounded length, and no thinking. */
const WITHOUT_THINKING = {
  "openai-chat": (prompt) => ({
    history: [system(RULES), user(prompt)],
    extra: { temperature: 0, max_tokens: 60, reasoning_effort: "none" },
  }),
  "openai-responses": (prompt) => ({
    prompt,
    extra: { instructions: RULES, temperature: 0, max_output_tokens: 60, reasoning: { effort: "none" } },
  }),
  anthropic: (prompt) => ({
    prompt,
    extra: { system: RULES, temperature: 0, max_tokens: 60, thinking: { type: "disabled" } },
  }),
  gemini: (prompt) => ({
    prompt,
    extra: {
      systemInstruction: RULES,
      temperature: 0,
      maxOutputTokens: 60,
      thinkingConfig: { thinkingBudget: 0 },
    },
  }),
  ollama: (prompt) => ({
    history: [system(RULES), user(prompt)],
    extra: { think: false, options: { temperature: 0, num_predict: 60 } },
  }),
}

const ask = (client, options) => CLIENTS[client](server.url, { model: "smol", stream: true, ...options })
const NAMES_PARIS = expect.stringMatching(/^[^<]*Paris[^<]*$/)

test("it thinks unless told otherwise, apart from its answer, and the next turn reuses the prompt", async () => {
  const first = await ask("openai-chat", {
    history: [system(RULES), user(QUESTION)],
    extra: { temperature: 0, max_tokens: 600 },
  })
  expect(first).toMatchObject({
    thinking: expect.stringMatching(/^[^<]*France[^<]*$/),
    text: NAMES_PARIS,
    finish: "stop",
  })
  const second = await ask("openai-chat", {
    history: [...first.history, user("And of Italy?")],
    extra: { max_tokens: 1 },
  })
  // The template leaves earlier thinking out, so the prompts part where the answer began.
  expect(second.cached).toBe(first.usage[0])
})

test("it answers once a budget for thinking is spent", async () => {
  const thinking = { type: "enabled", budget_tokens: 12 }
  const reply = await ask("anthropic", {
    prompt: QUESTION,
    extra: { system: RULES, temperature: 0, max_tokens: 60, thinking },
  })
  expect(reply).toMatchObject({ thinking: expect.stringMatching(/^[^<]{10,100}$/), text: NAMES_PARIS })
  expect(reply.text).toMatch(/^(The|Paris|\*)/)
})

test("it answers without thinking when that is switched off", async () => {
  const reply = await ask("openai-chat", { ...WITHOUT_THINKING["openai-chat"](QUESTION), stream: false })
  expect(reply).toMatchObject({ thinking: "", text: NAMES_PARIS, finish: "stop" })
})

test.each(PROTOCOLS)("through the SDK of %s it calls a tool, and reads the result", async (client) => {
  const asked = { ...WITHOUT_THINKING[client]("What is the weather in Paris?"), tools: [WEATHER] }
  const first = await ask(client, asked)
  expect(first).toMatchObject({ thinking: "", calls: [["get_weather", { city: "Paris" }]], finish: "calls" })
  const history = JSON.parse(JSON.stringify(first.history).replace("RESULT", "17 degrees, with hail"))
  const second = await ask(client, { ...asked, history })
  expect(second).toMatchObject({ text: expect.stringMatching(/^[^<]*17[^<]*$/), calls: [], finish: "stop" })
  // The call is written back as the model wrote it, so even its tokens are reused. Ollama's API has no such count.
  if (client !== "ollama") expect(second.cached).toBeGreaterThanOrEqual(first.usage[0] + first.usage[1] - 2)
})
