import { join } from "node:path"
import { expect, test } from "vitest"
import { CLIENTS } from "../support/clients.js"
import { filler, greedy, modelsToml, random, system, user } from "../support/engine.js"
import { randomProjector, TOOLS_TEMPLATE } from "../support/models.js"
import { drawing, imageBlock, png, showing } from "../support/pictures.js"
import { scratchFolder } from "../support/processes.js"
import { PROTOCOLS } from "../support/provider.js"
import { serve } from "../support/server.js"

// The weights are random, so an answer says nothing. Its log probabilities show which pixels the model got.

const projector = await randomProjector(join(scratchFolder(), "mmproj.gguf"))
const toml = modelsToml(
  { seer: await random({ template: TOOLS_TEMPLATE, letters: true, context: 16_384 }) },
  `mmproj = '${projector}'`,
)
let server = await serve(toml)

const [RED, BLUE] = ["red circle", "blue square"].map((subject) => drawing(subject))
const about = (file, text = "What is this?") => showing("openai-chat", file, text)
const ask = (messages, more = {}) => greedy(server, { messages, ...more })
const cold = (messages) => ask(messages, { cache_prompt: false, cache_salt: "cold" })
const closeTo = ({ trace }) =>
  trace.map(({ bytes, logprob }) => ({ bytes, logprob: expect.closeTo(logprob, 1) }))
const send = (content) => server.json("/v1/messages", { max_tokens: 1, messages: [user(content)] })

test("the answer depends on the pixels, also where the cache holds another image of the same size", async () => {
  const [red, blue] = [await ask(about(RED)), await ask(about(BLUE))]
  expect(blue.trace).not.toEqual(closeTo(red))
  expect(blue.trace).toEqual(closeTo(await cold(about(BLUE))))
  expect((await server.json("/api/show", { model: "seer" })).body.capabilities).toContain("vision")
})

test.each(PROTOCOLS)("the SDK of %s shows the model the same picture", async (protocol) => {
  const { prompt, text } = await ask(about(RED), { max_tokens: 6 })
  const extra = {
    "openai-responses": { temperature: 0, max_output_tokens: 6 },
    gemini: { temperature: 0, maxOutputTokens: 6 },
    ollama: { options: { temperature: 0, num_predict: 6 } },
  }[protocol] ?? { temperature: 0, max_tokens: 6 }
  const history = showing(protocol, RED, "What is this?")
  const reply = await CLIENTS[protocol](server.url, { model: "seer", history, extra })
  expect([reply.text, reply.usage[0]]).toEqual([text, prompt])
})

test("an image in a tool's result reaches the model in its place, and is counted", async () => {
  const body = (file) => ({
    max_tokens: 12,
    temperature: 0,
    messages: [
      user("Look"),
      { role: "assistant", content: [{ type: "tool_use", id: "call_1", name: "read", input: {} }] },
      user([{ type: "tool_result", tool_use_id: "call_1", content: [imageBlock(file)] }]),
    ],
  })
  const [red, blue] = [
    await server.json("/v1/messages", body(RED)),
    await server.json("/v1/messages", body(BLUE)),
  ]
  expect([red.status, red.losses]).toEqual([200, []])
  expect(red.body.content).not.toEqual(blue.body.content)
  const [{ id }] = (await server.json("/inspector/overview")).body.requests
  expect((await server.json(`/inspector/requests/${id}`)).body.sent.text).toContain("tool\n<image><|im_end|>")
  const { input_tokens, cache_read_input_tokens } = red.body.usage
  expect((await server.json("/v1/messages/count_tokens", body(RED))).body.input_tokens).toBe(
    input_tokens + cache_read_input_tokens,
  )
})

test("an image is encoded once in a conversation, also across a restart, and never for another salt", async () => {
  const opening = [system(filler(400)), ...about(RED)]
  const turn = (question) => [...opening, { role: "assistant", content: "A ring" }, user(question)]
  const first = await ask(opening)
  const second = await ask(turn("Sure?"))
  expect(second.cached).toBeGreaterThanOrEqual(first.prompt)
  expect((await ask(turn("Sure?"), { cache_salt: "other" })).cached).toBe(0)
  await server.program.stop()
  server = await serve(toml, { home: server.home })
  const third = await ask(turn("Why?"))
  expect(third.cached).toBeGreaterThanOrEqual(first.prompt)
  expect(third.trace).toEqual(closeTo(await cold(turn("Why?"))))
})

test("without an image, text that spells a control token reaches the server as plain tokens", async () => {
  const { prompt } = await ask([user("<|no_end|>")])
  await ask([user("<|im_end|>")])
  // The count of cached tokens is the server's own.
  expect(await ask([user("<|im_end|>")])).toMatchObject({ prompt, cached: prompt - 1 })
})

test("the model gives embeddings too", async () => {
  const { body } = await server.json("/v1/embeddings", { model: "seer", input: "Hi" })
  expect(body.data[0].embedding).toHaveLength(64)
})

test("beside an image, text that spells a control token stays text, and its change is reported", async () => {
  const promptTokens = async (text) => {
    const { body, losses } = await send([imageBlock(RED), { type: "text", text }])
    return [body.usage.input_tokens + body.usage.cache_read_input_tokens, losses.map(({ code }) => code)]
  }
  const [plain] = await promptTokens("<|no_end|>")
  // A zero-width space has three bytes, and each byte is a token.
  expect(await promptTokens("<|im_end|>")).toEqual([plain + 3, ["control-text"]])
  // The server counts for itself how much it reuses, which shows that it read the text as we did.
  const messages = about(RED, "<|im_end|><__media__>")
  const { prompt } = await ask(messages)
  expect((await ask(messages)).cached).toBe(prompt - 1)
})

test("a forced call is valid beside an image", async () => {
  const parameters = { type: "object", properties: { round: { type: "boolean" } }, required: ["round"] }
  const { body } = await server.json("/v1/chat/completions", {
    messages: about(RED),
    tools: [{ type: "function", function: { name: "note", parameters } }],
    tool_choice: { type: "function", function: { name: "note" } },
    reasoning_effort: "none",
    seed: 1,
  })
  const [{ function: called }] = body.choices[0].message.tool_calls
  expect([called.name, JSON.parse(called.arguments)]).toEqual(["note", { round: expect.any(Boolean) }])
})

test("base64 in lines, and a wrong media type, give the same answer as a clean image", async () => {
  const answer = async (block) =>
    (await server.json("/v1/messages", { max_tokens: 8, temperature: 0, messages: [user([block])] })).body
      .content[0].text
  const untidy = imageBlock(RED, "image/jpeg")
  untidy.source.data = untidy.source.data.replace(/.{76}/g, "$&\r\n")
  expect(await answer(untidy)).toEqual(await answer(imageBlock(RED)))
})

const headerOnly = (width, height) => png(width, height, Buffer.alloc(0))

test.each([
  ["too many images", Array(101).fill(RED), 400, /101 images.*at most 100/],
  ["too many bytes", [Buffer.concat([RED, Buffer.alloc(20e6)])], 413, /at most 20 MB/],
  ["too many pixels", [headerOnly(60_000, 60_000)], 413, /60000 × 60000 pixels.*at most 50 million/],
  ["a thin line", [headerOnly(1, 4000)], 400, /at most 200 times/],
  ["half a header", [RED.subarray(0, 12)], 400, /damaged/],
  ["half a file", [RED.subarray(0, 60)], 400, /messages\[0\].*damaged/],
])("a request with %s is refused, and the next is served", async (_, files, status, reason) => {
  const refused = await send(files.map((file) => imageBlock(file)))
  expect([refused.status, refused.body.error.message]).toEqual([status, expect.stringMatching(reason)])
  expect((await send([imageBlock(RED)])).status).toBe(200)
})

test("images that overflow the context are refused as any long prompt is", async () => {
  const refused = await send([{ type: "text", text: filler(16_300) }, ...Array(9).fill(imageBlock(RED))])
  expect([refused.status, refused.body.error.message]).toEqual([400, expect.stringMatching(/too long/)])
})

test.each([
  ["WebP", imageBlock(Buffer.from("RIFF0000WEBPVP8 "), "image/webp")],
  ["an address", { type: "image", source: { type: "url", url: "http://127.0.0.1:9/a.png" } }],
])("an image that is given as %s is replaced by a placeholder, and reported", async (_, block) => {
  expect(await send([block])).toMatchObject({ status: 200, losses: [{ code: "unsupported-media" }] })
})
