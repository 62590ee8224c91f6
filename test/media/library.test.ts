import { expect, test } from "vitest"
import { providerAdapters } from "../../adapters/registry.js"
import { decodeText, sniffMediaType } from "../../adapters/shared/media.js"
import { VertexAdapter } from "../../adapters/vertex/index.js"
import { AnthropicAdapter, Losses, OpenAIChatAdapter } from "../../src/library.js"
import { needsConversion } from "../../src/media/plan.js"
import { pdf, pdfBlock, plainImage, written } from "../support/documents.js"
import { serveLibrary } from "../support/library-app.js"
import { imageBlock, showing } from "../support/pictures.js"
import { chatAnswer, scriptedProvider } from "../support/provider.js"

test.each(["png", "jpeg", "gif", "webp", "tiff", "avif"])("the first bytes tell %s", async (format) => {
  expect(sniffMediaType(await plainImage().toFormat(format).toBuffer())).toBe(`image/${format}`)
})

test.each(["BMW sales", "RIFF raff", "ID3 tags", "The ftyp box", ""])("the text %j has no type", (text) => {
  expect(sniffMediaType(Buffer.from(text))).toBeUndefined()
})

test("text is UTF-8, or UTF-16 with its mark", () => {
  const marked = Buffer.from("\ufeffZürich", "utf16le")
  const files = [
    Buffer.from("\ufeffZürich"),
    marked,
    Buffer.from(marked).swap16(),
    Buffer.of(0xfc),
    Buffer.of(0),
  ]
  expect(files.map(decodeText)).toEqual(["Zürich", "Zürich", "Zürich", undefined, undefined])
})

test.each([
  ["a JPEG", "image", "image/jpeg", await plainImage().jpeg().toBuffer()],
  ["a PDF", "document", "application/pdf", pdf([written("Hello")])],
])("the adapters send %s that is labelled as a PNG for what it is", (_, type, media_type, file) => {
  const request = new OpenAIChatAdapter().parseRequest({
    body: { messages: showing("openai-chat", file, "Hi") },
  })
  const { body } = new AnthropicAdapter().formatRequest(request, { model: "m" }, new Losses())
  expect(body.messages[0].content[0]).toMatchObject({ type, source: { media_type } })
})

test.each([
  ["Claude on Vertex", new VertexAdapter(), "claude-haiku-4-5"],
  ["Claude on Bedrock", providerAdapters.bedrock, "anthropic.claude-haiku-4-5-20251001-v1:0"],
])("%s needs a URL fetched, and Claude's limits kept", async (_, adapter, model) => {
  function needsWork(...content) {
    const request = new AnthropicAdapter().parseRequest({ body: { messages: [{ role: "user", content }] } })
    return needsConversion(request, adapter.mediaRules(request, { model }))
  }
  const wide = imageBlock(await plainImage(2400, 9).png().toBuffer())
  expect(needsWork({ type: "image", source: { type: "url", url: "https://site.test/a.png" } })).toBe(true)
  expect([needsWork(wide), needsWork(...Array(21).fill(wide))]).toEqual([false, true])
})

const provider = await scriptedProvider()
provider.reply = chatAnswer()
const app = await serveLibrary(
  `media = { fetch = true }\nproviders.lmstudio = { preset = "lmstudio", base_url = "${provider.url}/v1" }`,
)

test.each([
  ["a PDF", pdfBlock(pdf([written("Hello")]))],
  ["a WebP", imageBlock(await plainImage().webp().toBuffer(), "image/webp")],
  ["a URL", { type: "image", source: { type: "url", url: `${provider.url}/a.png` } }],
])("the app refuses %s that the model cannot take, but not in an old turn", async (_, block) => {
  const messages = [{ role: "user", content: [block] }]
  const ask = () => app.json("/v1/messages", { model: "lmstudio/m", messages })
  const { status, body } = await ask()
  expect([status, body.error.message]).toEqual([400, expect.stringContaining("only `dragoman serve` can")])
  messages.push({ role: "assistant", content: "No idea." }, { role: "user", content: "Never mind." })
  expect(await ask()).toMatchObject({ status: 200, losses: [{ code: "unsupported-media" }] })
})
