import { expect, test } from "vitest"
import { ANSWER, BACKENDS, serveBackends } from "../support/held.js"
import { drawing, imageBlock } from "../support/pictures.js"

const { openai, anthropic, gemini, provider, received } = await serveBackends()
const refusal = (field) => ({ status: 400, message: expect.stringContaining(field) })

test.each(BACKENDS)("each SDK is refused what another vendor holds, by the model %s", async (model) => {
  const asked = openai().responses.create({ model, input: "Hi", conversation: "conv_abc", stream: true })
  await expect(asked).rejects.toMatchObject(refusal("conversation"))
  const config = { cachedContent: "cachedContents/abc" }
  const generated = gemini().models.generateContent({ model, contents: "Hi", config })
  await expect(generated).rejects.toMatchObject(refusal("cachedContent"))
  expect(provider.requests).toEqual([])
})

test("a local model with no projector refuses an image, and is told of it once the conversation has moved on", async () => {
  const shown = {
    role: "user",
    content: [imageBlock(drawing("red square")), { type: "text", text: "Look." }],
  }
  const ask = (messages, stream = false) =>
    anthropic().messages.create({ model: "local", max_tokens: 20, messages, stream })
  await expect(ask([shown], true)).rejects.toMatchObject(refusal("messages[0].image"))

  const { content } = await ask([shown, { role: "user", content: "Never mind." }])
  expect([content[0].text, await received("local")]).toEqual([
    ANSWER,
    expect.stringContaining("[image omitted"),
  ])
})
