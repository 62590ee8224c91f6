import { createCipheriv } from "node:crypto"
import sharp from "sharp"
import { describe, expect, test } from "vitest"
import { encryptedPdf, pdf, pdfBlock, plainImage, SCANNED, written } from "../support/documents.js"
import { ANSWER, KEYS, serveBackends } from "../support/held.js"
import { imageBlock } from "../support/pictures.js"
import { scriptedProvider } from "../support/provider.js"
import { answerPickily, imagesIn } from "./picky-provider.js"

const other = await scriptedProvider()
const { server, provider, received, ...sdk } = await serveBackends({
  toml: `
    [providers.deepseek]
    preset = "deepseek"
    base_url = "${other.url}/v1"
    [providers.lmstudio]
    preset = "lmstudio"
    base_url = "${other.url}/v1"
    [providers.router]
    protocol = "openai-chat"
    base_url = "${other.url}/v1"
    [providers.textual]
    protocol = "anthropic"
    base_url = "${other.url}"
    quirks = { rejects = ["document"] }`,
  env: { DEEPSEEK_API_KEY: "dummy" },
})
provider.reply = answerPickily
other.reply = answerPickily

const REPORT = pdf([written("The tide turns at 6:14."), written("Moor at the north quay.")])
const WEBP = await plainImage().webp().toBuffer()
const JPEG = await plainImage().jpeg().toBuffer()
const user = (...content) => ({ role: "user", content })
const QUESTION = { type: "text", text: "What is in it?" }
const send = (model, messages, path = "/v1/messages") =>
  server.json(path, { model, max_tokens: 20, messages }, { "x-api-key": KEYS.mine })
const show = (model, ...blocks) => send(model, [user(...blocks, QUESTION)])
const showEarlier = (model, ...blocks) =>
  send(model, [user(...blocks, QUESTION), { role: "assistant", content: "No idea." }, user(QUESTION)])
const lastOf = (model) => (model.includes("/") ? other.last.text : received(model))

const SHOW_FILE = {
  "OpenAI's Chat": async (model, mimeType, data) => {
    const url = `data:${mimeType};base64,${data}`
    const part = mimeType.startsWith("image")
      ? { type: "image_url", image_url: { url } }
      : { type: "file", file: { file_data: url, filename: "tides.pdf" } }
    const { choices } = await sdk
      .openai()
      .chat.completions.create({ model, messages: [user(part, QUESTION)] })
    return choices[0].message.content
  },
  "OpenAI's Responses": async (model, mimeType, data) => {
    const url = `data:${mimeType};base64,${data}`
    const part = mimeType.startsWith("image")
      ? { type: "input_image", image_url: url }
      : { type: "input_file", file_data: url, filename: "tides.pdf" }
    return (await sdk.openai().responses.create({ model, input: [user(part)] })).output_text
  },
  Anthropic: async (model, media_type, data) => {
    const type = media_type.startsWith("image") ? "image" : "document"
    const messages = [user({ type, source: { type: "base64", media_type, data } }, QUESTION)]
    return (await sdk.anthropic().messages.create({ model, max_tokens: 20, messages })).content[0].text
  },
  Gemini: async (model, mimeType, data) =>
    (await sdk.gemini().models.generateContent({ model, contents: [{ inlineData: { mimeType, data } }] }))
      .text,
}

describe.each(Object.entries(SHOW_FILE))("through the SDK of %s", (_, showFile) => {
  test.each(["chat", "textual/m", "local"])("%s gets a PDF's text", async (model) => {
    expect(await showFile(model, "application/pdf", REPORT.toString("base64"))).toBe(ANSWER)
    expect(await lastOf(model)).toMatch(/<document.*\[Page 1\].*tide turns at 6:14.*\[Page 2\].*north quay/s)
  })

  test("Claude gets the PDF itself", async () => {
    await showFile("claude", "application/pdf", REPORT.toString("base64"))
    expect(await received("claude")).toContain(REPORT.toString("base64"))
  })

  test.each(["chat", "claude"])(
    "%s gets a JPEG that is labelled as a PNG with its true type",
    async (model) => {
      await showFile(model, "image/png", JPEG.toString("base64"))
      expect(await imagesIn(provider.last)).toMatchObject([{ label: "image/jpeg", bytes: JPEG }])
    },
  )

  test("a Chat provider that refuses WebP gets a PNG", async () => {
    await showFile("chat", "image/webp", WEBP.toString("base64"))
    expect(await imagesIn(provider.last)).toMatchObject([{ label: "image/png", format: "png", width: 40 }])
  })

  test("Claude gets an image of 8,500 pixels at 8,000", async () => {
    await showFile("claude", "image/png", (await plainImage(17, 8500).png().toBuffer()).toString("base64"))
    expect(await imagesIn(provider.last)).toMatchObject([{ format: "png", width: 16, height: 8000 }])
  })
})

describe("PDFs", () => {
  test.each(["deepseek/m", "local"])("one in a tool's result is that result's text for %s", async (model) => {
    const asked = other.requests.length
    const { losses } = await send(model, [
      user(QUESTION),
      { role: "assistant", content: [{ type: "tool_use", id: "c1", name: "read", input: {} }] },
      user({ type: "tool_result", tool_use_id: "c1", content: [pdfBlock(REPORT, "tides.pdf")] }),
    ])
    expect(await lastOf(model)).toMatch(/tool.*<document name=\\?"tides.pdf\\?">.*north quay/s)
    expect(losses).toContainEqual({
      path: "messages[2].document",
      action: "changed",
      code: "converted-media",
    })
    expect(other.requests.slice(asked).filter(({ refusal }) => refusal)).toEqual([])
  })

  const CJK_FONT = `<< /Type /Font /Subtype /Type0 /BaseFont /HeiseiMin-W3 /Encoding /UniJIS-UCS2-H /DescendantFonts [<<
    /Type /Font /Subtype /CIDFontType0 /BaseFont /HeiseiMin-W3 /FontDescriptor << /FontName /HeiseiMin-W3 /Flags 6 >>
    /CIDSystemInfo << /Registry (Adobe) /Ordering (Japan1) /Supplement 2 >> >>] >>`

  test.each([
    ["a scan", pdf([SCANNED]), "no text to extract"],
    ["a scan with a stamp", pdf([SCANNED + written("Scanned with an app")]), "no text to extract"],
    ["a scan with a typed cover", pdf([written("Contract"), SCANNED, SCANNED]), "no text to extract"],
    ["an encrypted one", encryptedPdf(), "encrypted"],
    ["one that is cut off", REPORT.subarray(0, 500), "damaged"],
    ["one that is no PDF", Buffer.from("Not found"), "damaged"],
    ["one that lacks a character map", pdf([written("fQ")], { font: CJK_FONT }), "character map"],
    ["one of 1,001 pages", pdf(Array(1001).fill("")), "over 1000 pages"],
  ])("%s is refused with its reason, and in an old turn is a placeholder", async (_, file, reason) => {
    const { status, body } = await show("deepseek/m", pdfBlock(file))
    expect([status, body.error.message]).toEqual([
      400,
      expect.stringMatching(`^messages.0..document: .*${reason}`),
    ])
    const later = await showEarlier("deepseek/m", pdfBlock(file))
    expect(later).toMatchObject({ status: 200, losses: [{ action: "dropped", code: "unsupported-media" }] })
    expect(other.last.text).toContain("document omitted")
  })

  test("a page without text is marked, and what a form holds is added", async () => {
    const field = "<< /Type /Annot /Subtype /Widget /FT /Tx /T (skipper) /V (Ada) /Rect [0 0 9 9] >>"
    const form = { catalog: "/AcroForm << /Fields [5 0 R] >>", more: [field] }
    await show("deepseek/m", pdfBlock(pdf([written("Crew list"), "", written("Signed")], form)))
    expect(other.last.body.messages[0].content).toMatch(
      /\[Page 2\]\n\[This page has no text.*Signed.*skipper: Ada/s,
    )
  })

  test("a count of tokens counts the text", async () => {
    const count = async (lines) => {
      const file = pdf([written(...Array(lines).fill("The tide turns at 6:14."))])
      return (await send("local", [user(pdfBlock(file))], "/v1/messages/count_tokens")).body.input_tokens
    }
    expect(await count(50)).toBeGreaterThan((await count(1)) + 200)
  })
})

describe("images", () => {
  test("a converted image is upright, and the same in every turn and for every key", async () => {
    const onItsSide = await plainImage().withMetadata({ orientation: 6 }).webp().toBuffer()
    const { losses } = await show("lmstudio/m", imageBlock(onItsSide, "image/webp"))
    const [first] = await imagesIn(other.last)
    expect(first).toMatchObject({ format: "png", width: 20, height: 40 })
    expect(losses).toEqual([{ path: "messages[0].image", action: "changed", code: "converted-media" }])
    const messages = [user(imageBlock(onItsSide, "image/webp"))]
    await sdk.anthropic(KEYS.other).messages.create({ model: "lmstudio/m", max_tokens: 20, messages })
    expect(await imagesIn(other.last)).toEqual([first])
  })

  test("one of over 5 MB keeps its pixels for Claude, as a JPEG", async () => {
    const noise = createCipheriv("aes-128-ctr", Buffer.alloc(16), Buffer.alloc(16)).update(
      Buffer.alloc(1200 ** 2 * 3),
    )
    const file = await sharp(noise, { raw: { width: 1200, height: 1200, channels: 3 } })
      .png({ compressionLevel: 0 })
      .toBuffer()
    expect((await show("claude", imageBlock(file))).status).toBe(200)
    expect(await imagesIn(provider.last)).toMatchObject([{ format: "jpeg", width: 1200 }])
  })

  test.each([
    [20, 2400],
    [21, 2000],
  ])("among %i, a wide one reaches Claude %i pixels wide", async (count, width) => {
    const wide = imageBlock(await plainImage(2400, 12).png().toBuffer())
    const asked = provider.requests.length
    await show("claude", wide, ...Array(count - 1).fill(imageBlock(JPEG, "image/jpeg")))
    expect((await imagesIn(provider.last))[0].width).toBe(width)
    expect(provider.requests).toHaveLength(asked + 1)
  })

  test("a limit that a refusal names is learnt", async () => {
    const tall = imageBlock(await plainImage(17, 8500).png().toBuffer())
    const asked = other.requests.length
    for (const _ of [1, 2]) expect((await show("router/claude", tall)).status).toBe(200)
    expect(other.requests.slice(asked).map(({ refusal }) => Boolean(refusal))).toEqual([true, false, false])
  })

  test("too many cost a conversation its oldest, and are refused in the current turn", async () => {
    const [old, fresh] = [imageBlock(await plainImage(2, 2).png().toBuffer()), imageBlock(JPEG, "image/jpeg")]
    const history = [user(...Array(100).fill(old)), { role: "assistant", content: "Seen." }, user(fresh)]
    expect((await send("router/claude-many", history)).status).toBe(200)
    const sent = await imagesIn(other.last)
    expect([sent.length, sent.at(-1).format]).toEqual([76, "jpeg"])
    const { status, body } = await show("router/claude-many", ...Array(101).fill(old))
    expect([status, body.error.message]).toEqual([400, expect.stringContaining("more images and documents")])
  })

  test("a damaged one is refused by name, and in an old turn costs only itself", async () => {
    const damaged = imageBlock((await plainImage(400, 400).png().toBuffer()).subarray(0, 200))
    const { status, body } = await show("claude", damaged)
    expect([status, body.error.message]).toEqual([
      400,
      expect.stringContaining("image: the image is damaged"),
    ])
    expect((await showEarlier("claude", damaged, imageBlock(JPEG, "image/jpeg"))).status).toBe(200)
    expect(await imagesIn(provider.last)).toMatchObject([{ bytes: JPEG }])
  })

  test("an SVG is not rendered, since it can refer to files", async () => {
    const svg = Buffer.from('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')
    expect((await show("claude", imageBlock(svg, "image/svg+xml"))).body.error.message).toContain(
      "is not a PNG",
    )
  })

  test("a URL that the model cannot fetch is refused with the setting that would help", async () => {
    const { status, body } = await show("lmstudio/m", {
      type: "image",
      source: { type: "url", url: `${other.url}/a.png` },
    })
    expect([status, body.error.message]).toEqual([400, expect.stringContaining("[media] fetch = true")])
  })
})
