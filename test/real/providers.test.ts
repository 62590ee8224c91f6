import { readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { CORPUS } from "../corpus/recorded.js"
import { SHAPES } from "../providers/shapes.js"
import { collect, openai } from "../support/clients.js"
import { serveLibrary } from "../support/library-app.js"
import { randomModel } from "../support/models.js"
import { scratchFolder } from "../support/processes.js"
import { startLlamaServer, startOllama } from "./peers.js"

// Real Ollama and llama-server as providers. Their model is tiny and has a token for each byte, so that long prompts are quick.

const tinyModel = (template = undefined) =>
  randomModel(join(scratchFolder(), "m.gguf"), { context: 16_384, letters: true, heads: 1, template })

// Qwen3.5's template refuses a second system message, and a conversation with no user.
const model = await tinyModel(
  CORPUS ? readFileSync(join(CORPUS, "templates/Qwen3.5-4B.jinja"), "utf8") : undefined,
)
const { url: ollama } = await startOllama(model)
const roomy = await startLlamaServer("--ctx-size 8192 --parallel 1", model)
const small = await startLlamaServer("--ctx-size 4096 --parallel 1", model)
const server = await serveLibrary(`
  [providers.ollama]\npreset = "ollama"\nbase_url = "${ollama}"
  [providers.roomy]\npreset = "llama-server"\nbase_url = "${roomy.url}/v1"
  [providers.small]\npreset = "llama-server"\nbase_url = "${small.url}/v1"
  [models.at-ollama]\nprovider = "ollama"\nmodel = "m"\noverrides = { max_tokens = 1 }
  [models.at-llama-server]\nprovider = "roomy"\nmodel = "m"\noverrides = { max_tokens = 1 }
  [models.narrow]\nprovider = "ollama"\nmodel = "m"\ncontext = 4096`)

/** Several messages, since Ollama cuts a conversation by dropping the oldest. */
const conversation = (tokens) =>
  Array.from({ length: 5 }, (_, at) => ({
    role: at % 2 === 0 ? "user" : "assistant",
    content: String(at).repeat(tokens / 5),
  }))
const ask = async (model, tokens) =>
  (await server.json("/v1/chat/completions", { model, max_tokens: 1, messages: conversation(tokens) })).body

test("Ollama alone cuts a prompt of 6,000 tokens, and says nothing", async () => {
  const body = JSON.stringify({
    model: "m",
    messages: conversation(6000),
    stream: false,
    options: { num_predict: 1 },
  })
  const reply = await fetch(`${ollama}/api/chat`, { method: "POST", body })
  expect((await reply.json()).prompt_eval_count).toBeLessThanOrEqual(4096)
})

test.each(["ollama/m", "roomy/m"])("a prompt of 6,000 tokens reaches %s whole", async (model) => {
  const { usage, error } = await ask(model, 6000)
  expect(usage?.prompt_tokens, error?.message).toBeGreaterThan(6000)
})

test.each([
  ["narrow", 6000],
  ["small/m", 6000],
  ["ollama/m", 20_000],
])("%s has no room for %i tokens, and the client gets an overflow", async (model, tokens) => {
  expect(await ask(model, tokens)).toMatchObject({ error: { code: "context_length_exceeded" } })
})

test("an answer that fills Ollama's window ends there, and does not push the prompt out", async () => {
  const body = { model: "narrow", messages: conversation(4020), temperature: 0 }
  const { choices, usage } = (await server.json("/v1/chat/completions", body)).body
  expect(choices[0].finish_reason).toBe("length")
  expect(usage.total_tokens).toBeLessThanOrEqual(4097)
})

test.each([
  ["ollama/m", 16_384],
  ["small/m", 4096],
])("%s is reported with the window that its server gives", async (model, window) => {
  expect((await server.json(`/v1/models/${model}`)).body.meta.n_ctx).toBe(window)
})

test.each([false, true])("a suffix reaches llama-server's model, with stream %s", async (stream) => {
  const body = { model: "roomy/m", prompt: "abc", suffix: "z".repeat(200), max_tokens: 3, ignore_eos: true }
  const streaming = stream ? { stream, stream_options: { include_usage: true } } : {}
  const reply = await openai(server.url).completions.create({ ...body, ...streaming })
  const { usage } = stream ? (await collect(reply)).at(-1) : reply
  expect([usage.prompt_tokens > 200, usage.completion_tokens]).toEqual([true, 3])
})

describe.each(["at-ollama", "at-llama-server"])("a model %s", (model) => {
  test.each(Object.entries(SHAPES))("serves %s", async (shape, [path, body]) => {
    const reply = await server.json(path.replace("MODEL", model), { model, ...body })
    // Ollama says that this model has no tools, so a call cannot be had from it.
    if (model === "at-ollama" && shape.includes("forced call"))
      expect(reply.body.error).toMatchObject({ code: "lost_context", param: "tool_choice" })
    else expect(reply.status, JSON.stringify(reply.body)).toBe(200)
  })
})
