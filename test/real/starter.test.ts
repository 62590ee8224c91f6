import { symlinkSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { CLIENTS, openai } from "../support/clients.js"
import { PEERS, scratchFolder } from "../support/processes.js"
import { PROTOCOLS } from "../support/provider.js"
import { serve } from "../support/server.js"
import { QUESTION } from "./peers.js"

// No configuration and no hub: the default model cannot be downloaded, and the downloaded starter takes its place.
const home = scratchFolder()
symlinkSync(join(PEERS, "home/models"), join(home, "models"))
const server = await serve("", { home })
const { completions } = openai(server.url).chat

test("start-up says what it serves, where and on what, and the request that it prints works", async () => {
  const { output } = server.program
  expect(output).toMatch(
    /starter model.*too small for coding assistants.*Loaded SmolLM2-135M-Instruct on .*8192 tokens/s,
  )
  const [, url, body] = /Try: curl (\S+) .* -d '(.*)'/.exec(output)
  expect((await (await fetch(url, { method: "POST", body })).json()).choices[0].message.content).toContain(
    "Paris",
  )
})

describe.each(PROTOCOLS)("the SDK of %s", (client) => {
  test.each([false, true])("gets a sensible answer (stream: %s)", async (stream) => {
    const extra = client === "ollama" ? { options: { temperature: 0 } } : { temperature: 0 }
    const { text, finish, usage } = await CLIENTS[client](server.url, {
      model: "any",
      stream,
      prompt: QUESTION,
      extra,
    })
    expect([text, finish, usage[0]]).toEqual([
      expect.stringMatching(/^The capital of France is Paris\.[^<]*$/),
      "stop",
      37,
    ])
  })
})

test("a second turn evaluates only its new tokens, and remembers the first", async () => {
  const messages = [{ role: "user", content: "My dog is called Biscuit. Say hello to him." }]
  const first = await completions.create({ model: "any", messages, temperature: 0, max_tokens: 20 })
  const history = [...messages, first.choices[0].message, { role: "user", content: "What is my dog called?" }]
  const second = await completions.create({ model: "any", messages: history, temperature: 0, max_tokens: 30 })
  expect(second.choices[0].message.content).toContain("Biscuit")
  expect(second.usage.prompt_tokens_details.cached_tokens).toBeGreaterThanOrEqual(
    first.usage.total_tokens - 1,
  )
})

test("four questions at once each get their own answer", async () => {
  const capitals = { France: "Paris", Italy: "Rome", Japan: "Tokyo", Germany: "Berlin" }
  const ask = (country) =>
    completions.create({
      model: "any",
      temperature: 0,
      max_tokens: 12,
      messages: [{ role: "user", content: `What is the capital of ${country}?` }],
    })
  const answers = await Promise.all(Object.keys(capitals).map(ask))
  expect(answers.map(({ choices }) => choices[0].message.content)).toEqual(
    Object.values(capitals).map((city) => expect.stringContaining(city)),
  )
})

test("tokenizing piece by piece gives the tokens of the whole prompt", async () => {
  const messages = [
    { role: "system", content: " Be  brief.\n\n" },
    { role: "user", content: "\n\n  déjà vu 🙂 12345\n" },
  ]
  const { prompt } = (await server.json("/apply-template", { messages })).body
  const chunks = await completions.create({
    model: "any",
    messages,
    max_tokens: 1,
    stream: true,
    nvext: { annotations: ["token_ids"] },
  })
  let pieces
  for await (const chunk of chunks) pieces ??= chunk.nvext?.token_ids
  expect(pieces).toEqual((await server.json("/tokenize", { content: prompt })).body.tokens)
})

test("a schema and a forced call hold on a trained vocabulary", async () => {
  const schema = {
    type: "object",
    properties: { capital: { type: "string", maxLength: 20 } },
    required: ["capital"],
  }
  const asked = {
    model: "any",
    temperature: 0,
    max_tokens: 60,
    messages: [{ role: "user", content: QUESTION }],
  }
  const formatted = await completions.create({
    ...asked,
    response_format: { type: "json_schema", json_schema: { name: "a", schema } },
  })
  expect(JSON.parse(formatted.choices[0].message.content)).toEqual({
    capital: expect.stringContaining("Paris"),
  })
  const tools = [{ type: "function", function: { name: "answer", parameters: schema } }]
  const [call] = (
    await completions.create({ ...asked, tools, tool_choice: "required", parallel_tool_calls: false })
  ).choices[0].message.tool_calls
  expect([call.function.name, JSON.parse(call.function.arguments)]).toEqual([
    "answer",
    { capital: expect.any(String) },
  ])
})
