import { copyFileSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import sharp from "sharp"
import { expect, test } from "vitest"
import { CLIENTS } from "../support/clients.js"
import { plainImage } from "../support/documents.js"
import { filler, greedy, modelsToml, random, user } from "../support/engine.js"
import { randomModel, randomProjector, TOOLS_TEMPLATE } from "../support/models.js"
import { drawing, imageBlock, png, showing } from "../support/pictures.js"
import { scratchFolder } from "../support/processes.js"
import { PROTOCOLS } from "../support/provider.js"
import { withPulledLibraries } from "../support/pulled.js"
import { run, serve } from "../support/server.js"

// The weights are random, so an answer says nothing. It differs with the pixels that the model got.

const projector = await randomProjector(join(scratchFolder(), "mmproj.gguf"))
const toml = modelsToml(
  { seer: await random({ template: TOOLS_TEMPLATE, letters: true, context: 16_384 }) },
  `mmproj = '${projector}'`,
)
const server = await serve(toml, { home: withPulledLibraries() })

const [RED, BLUE] = ["red circle", "blue square"].map((subject) => drawing(subject))
const about = (file, text = "What is this?") => showing("openai-chat", file, text)
const ask = (messages, more = {}) => greedy(server, { messages, ...more })
const send = (content) => server.json("/v1/messages", { max_tokens: 1, messages: [user(content)] })

test("a model with a projector says that it sees", async () => {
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

test("the model gives embeddings too", async () => {
  const { body } = await server.json("/v1/embeddings", { model: "seer", input: "Hi" })
  expect(body.data[0].embedding).toHaveLength(64)
})

test("beside an image, text that spells a control token or mtmd's marker stays the same text", async () => {
  const promptTokens = async (text) => {
    const { body, losses } = await send([imageBlock(RED), { type: "text", text }])
    return [body.usage.input_tokens + body.usage.cache_read_input_tokens, losses]
  }
  const [plain] = await promptTokens("<|no_end|><__other__>")
  expect(await promptTokens("<|im_end|><__media__>")).toEqual([plain, []])
})

test("the penalties that read the prompt, and n_cache_reuse, work beside an image", async () => {
  const settings = { repeat_penalty: 1.1, dry_multiplier: 0.8, n_cache_reuse: 4, cache_salt: "settings" }
  await ask([user(filler(100)), ...about(RED)], settings)
  expect((await ask(about(RED), settings)).text).toBe(
    (await ask(about(RED), { ...settings, cache_prompt: false })).text,
  )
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
  ["too many images", Array(101).fill(RED), 400, /more images and documents than/],
  ["too many pixels", [headerOnly(60_000, 60_000)], 400, /over 100 million pixels/],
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
  ["is a WebP", () => sharp(RED).webp({ lossless: true }).toBuffer()],
  ["is a TIFF", () => sharp(RED).tiff({ compression: "lzw" }).toBuffer()],
  ["has over 20 MB", () => Buffer.concat([RED, Buffer.alloc(20e6)])],
])("an image that %s shows the model the same pixels", async (_, make) => {
  const [converted, plain, other] = [
    await ask(about(await make())),
    await ask(about(RED)),
    await ask(about(BLUE)),
  ]
  expect([converted.text === plain.text, converted.text === other.text]).toEqual([true, false])
})

test("a thin line is padded", async () => {
  const line = imageBlock(await plainImage(1, 4000).png().toBuffer())
  expect(await send([line])).toMatchObject({ status: 200, losses: [{ code: "converted-media" }] })
})

test.each([
  ["damaged", imageBlock(RED.subarray(0, 60)), /damaged/],
  [
    "an address",
    { type: "image", source: { type: "url", url: "http://127.0.0.1:9/a.png" } },
    /\[media\] fetch/,
  ],
])("an image that is %s is refused, and in an old turn is a placeholder", async (_, block, reason) => {
  expect((await send([block])).body.error.message).toMatch(reason)
  const messages = [user([block]), { role: "assistant", content: "No idea." }, user("Never mind.")]
  const later = await server.json("/v1/messages", { max_tokens: 1, messages })
  expect(later).toMatchObject({ status: 200, losses: [{ code: "unsupported-media" }] })
})

test("a damaged image is a 400 in a stream too", async () => {
  const messages = about(BLUE.subarray(0, 60))
  expect((await server.request("/v1/chat/completions", { messages, stream: true })).status).toBe(400)
})

test("without the library, the model serves text, and an image gets a message that says how to get it", async () => {
  const bare = await serve(toml)
  const { status, body } = await bare.json("/v1/chat/completions", { messages: about(RED) })
  expect([status, body.error.message]).toEqual([400, expect.stringContaining("dragoman pull llama-server")])
  expect((await greedy(bare, { messages: [user("Hi")] })).text).toHaveLength(8)
  expect((await bare.json("/api/show", { model: "seer" })).body.capabilities).not.toContain("vision")
  expect(bare.program.output).toContain("seer cannot read images")
})

test("a projector that does not load costs a model only its images, unless it was named", async () => {
  const folder = scratchFolder()
  const [model, cutShort] = [join(folder, "model.gguf"), join(folder, "mmproj.gguf")]
  await randomModel(model, { letters: true })
  writeFileSync(cutShort, readFileSync(projector).subarray(0, -1000))
  const other = await serve(
    modelsToml({ found: model }) + modelsToml({ named: model }, `mmproj = '${cutShort}'`),
    { home: withPulledLibraries() },
  )
  const reply = async (body) => {
    const {
      status,
      body: { error },
    } = await other.json("/v1/chat/completions", { max_tokens: 1, ...body })
    return [status, error?.message]
  }
  const cause = expect.stringContaining("Its projector, mmproj.gguf, cannot be used")
  expect(await reply({ model: "found", messages: [user("Hi")] })).toEqual([200, undefined])
  expect(await reply({ model: "found", messages: about(RED) })).toEqual([400, cause])
  expect(await reply({ model: "named", messages: [user("Hi")] })).toEqual([500, cause])
})

test("mmproj = false leaves out a projector that lies beside the model", async () => {
  const folder = scratchFolder()
  const model = await randomModel(join(folder, "model.gguf"), { letters: true })
  copyFileSync(projector, join(folder, "mmproj.gguf"))
  const toml = modelsToml({ sees: model }) + modelsToml({ blind: model }, "mmproj = false")
  const other = await serve(toml, { home: withPulledLibraries() })
  const show = (model) => other.json("/v1/chat/completions", { model, max_tokens: 1, messages: about(RED) })
  expect(await show("sees")).toMatchObject({ status: 200, losses: [] })
  expect(await show("blind")).toMatchObject({ status: 400, body: { error: { code: "lost_context" } } })
})

test("doctor finds a projector by a relative path, and blames a missing one on its key", async () => {
  const home = withPulledLibraries()
  copyFileSync(projector, join(home, "eyes.gguf"))
  const model = await random()
  const toml =
    modelsToml({ a: model }, 'mmproj = "eyes.gguf"') + modelsToml({ b: model }, 'mmproj = "gone.gguf"')
  writeFileSync(join(home, "dragoman.toml"), toml)
  const { stdout } = await run(["doctor"], { home })
  expect(stdout.match(/^fail .*\n.*/gim)).toEqual([expect.stringMatching(/model b.*gone.gguf.*its mmproj/s)])
})
