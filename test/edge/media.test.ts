import { expect, test } from "vitest"
import { anthropic } from "../support/clients.js"
import { pdf, pdfBlock, plainImage, written } from "../support/documents.js"
import { imageBlock } from "../support/pictures.js"
import { chatAnswer, scriptedProvider } from "../support/provider.js"
import { KEY, keyTable, startMachine, startWorker, TOKEN } from "./setup.js"

test("the Worker corrects an image's type and refuses a PDF, which a machine converts for its own models", async () => {
  const provider = await scriptedProvider()
  provider.reply = chatAnswer()
  const studio = `[providers.lmstudio]\npreset = "lmstudio"\nbase_url = "${provider.url}/v1"\n`
  const worker = await startWorker({
    DRAGOMAN_CONFIG: studio + keyTable("me"),
    KEY_me: KEY,
    DRAGOMAN_TUNNEL_TOKEN: TOKEN,
  })
  await startMachine(worker, `${studio}[models.home]\nprovider = "lmstudio"`)
  const show = (model, block) =>
    anthropic(worker.url, { apiKey: KEY }).messages.create({
      model,
      max_tokens: 9,
      messages: [{ role: "user", content: [block] }],
    })
  const report = pdfBlock(pdf([written("The tide turns at 6:14.")]))

  await show("lmstudio/m", imageBlock(await plainImage().jpeg().toBuffer(), "image/png"))
  expect(provider.last.text).toContain("data:image/jpeg;")
  await expect(show("lmstudio/m", report)).rejects.toThrow(/400.*only `dragoman serve` can/)
  await show("home", report)
  expect(provider.last.text).toContain("The tide turns at 6:14.")
})
