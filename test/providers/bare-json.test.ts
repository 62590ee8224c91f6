import fc from "fast-check"
import { expect, test } from "vitest"
import { fold } from "../../adapters/stream/fold.js"
import { withBareJson } from "../../src/providers/bare-json.js"
import { writeTurn } from "../clients/provider-turns.js"
import { anthropic, collect, openai } from "../support/clients.js"
import { serveLibrary } from "../support/library-app.js"
import { PROTOCOLS, providersToml, scriptedProvider } from "../support/provider.js"

const provider = await scriptedProvider()
const server = await serveLibrary(
  providersToml(provider.url).replaceAll("retries = 0", "retries = 0\nquirks = { json_schema = false }"),
)

const ANSWER = { code: '```js\n"\\```' }
const schema = { type: "object", properties: { code: { type: "string" } }, required: ["code"] }
const messages = [{ role: "user", content: "Hi" }]

test.each(PROTOCOLS)("the SDKs parse a fenced answer from %s, streamed or not", async (protocol) => {
  const text = `Here it is:\n\`\`\`json\n${JSON.stringify(ANSWER)}\n\`\`\`\nAnything else?`
  provider.reply = (response) => response.end(writeTurn(protocol, { thinking: "```", text }))
  const model = `${protocol}/m`
  const { chat, responses } = openai(server.url)
  const format = { name: "answer", schema, strict: true }
  const asChat = { model, messages, response_format: { type: "json_schema", json_schema: format } }
  const asResponses = { model, input: "Hi", text: { format: { type: "json_schema", ...format } } }
  const asClaude = {
    model,
    messages,
    max_tokens: 99,
    output_config: { format: { type: "json_schema", schema } },
  }
  const streamed = await collect(await chat.completions.create({ ...asChat, stream: true }))
  expect([
    (await chat.completions.parse(asChat)).choices[0].message.parsed,
    JSON.parse(streamed.map(({ choices }) => choices[0]?.delta.content ?? "").join("")),
    (await responses.parse(asResponses)).output_parsed,
    JSON.parse((await responses.stream(asResponses).finalResponse()).output.at(-1).content[0].text),
    JSON.parse((await anthropic(server.url).messages.stream(asClaude).finalMessage()).content.at(-1).text),
  ]).toEqual(Array(5).fill(ANSWER))
  expect((await chat.completions.create({ model, messages })).choices[0].message.content).toBe(text)
})

/** The text that comes out for one which arrives in pieces of this size, each with a log probability. */
async function bare(text, size) {
  const part = { choice: 0, index: 0 }
  const pieces = text.match(new RegExp(`.{1,${size}}`, "gs")) ?? []
  async function* batches() {
    yield [{ type: "start" }, { type: "part-start", ...part, part: { type: "text", text: "" } }]
    for (const delta of pieces)
      yield [{ type: "part-delta", ...part, delta, logprobs: [{ token: delta, logprob: 0, top: [] }] }]
    yield [
      { type: "part-end", ...part },
      { type: "finish", choice: 0, finish: { reason: "stop" } },
      { type: "end" },
    ]
  }
  const [{ parts, logprobs = [] }] = fold((await collect(withBareJson(batches()))).flat()).choices
  expect(logprobs.map(({ token }) => token)).toEqual(pieces)
  return parts[0].text
}

test("any JSON comes out of any fence whole, wherever the stream is cut", async () => {
  const value = fc.oneof(fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 2 })), fc.constant([ANSWER]))
  const fence = fc.constantFrom(
    ["", ""],
    ["```json\n", "\n```"],
    ["\n```\r\n", "\r\n```\n"],
    ["Sure. ```JSON", "``` Done."],
    ["```json\n", ""],
    ["```js\n", "\n```"],
  )
  const comesOut = fc.asyncProperty(
    value,
    fence,
    fc.integer({ min: 1, max: 9 }),
    async (value, [open, close], size) => {
      const json = JSON.stringify(value, null, 1)
      expect(await bare(open + json + close, size)).toBe(json)
    },
  )
  await fc.assert(comesOut, { seed: 1, numRuns: 100 })
})

test.each([
  "I cannot help with that.",
  "42",
  "Run this:\n```sh\nls\n```",
  `${"Long. ".repeat(400)}\`\`\`json\n{}\n\`\`\``,
])("other text is left as it is: %#", async (text) => expect(await bare(text, 5)).toBe(text))

test("a draft in the model's own markup is not taken for the answer", async () => {
  const text = '<think>```json\n{"draft":1}\n```</think>{"final":1}'
  expect(await bare(text, 3)).toBe(text)
})
