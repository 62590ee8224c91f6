import { afterAll, expect, test } from "vitest"
import { digest, fileClients, noise } from "../support/files.js"
import { chatAnswer, providersToml, scriptedProvider } from "../support/provider.js"
import { startBareWorker } from "../support/worker.js"
import { KEY, keyTable, startMachine, TOKEN } from "./setup.js"

const provider = await scriptedProvider()
provider.reply = chatAnswer()
const configFor = (model) => `${providersToml(provider.url)}[models.${model}]\nprovider = "openai-chat"\n`
const worker = await startBareWorker({
  DRAGOMAN_TUNNEL_TOKEN: TOKEN,
  KEY_me: KEY,
  KEY_other: "other",
  DRAGOMAN_CONFIG: configFor("direct") + keyTable("me") + keyTable("other"),
})
afterAll(worker.stop)
await startMachine(worker, configFor("relayed"))
const [mine, other] = [KEY, "other"].map((key) => fileClients(worker.url, key))

test.each(["openai", "gemini"])("a file of many rows comes back whole by %s's routes", async (vendor) => {
  const content = noise(9_000_000)
  const name = await mine.upload[vendor](content)
  expect(digest(await mine.download[vendor](name))).toBe(digest(content))
  await expect(other.download[vendor](name)).rejects.toMatchObject({ status: 404 })
})

test.each(["direct", "relayed"])("a text of 3 MB in UTF-16 reaches the model %s", async (model) => {
  const text = `${"Größe ".repeat(250_000)}and the end`
  const id = await mine.upload.anthropic(Buffer.from(`\uFEFF${text}`, "utf16le").swap16())
  await mine.ask.chat(model, id)
  expect(provider.last.text.includes(text)).toBe(true)
})

test("a history behind the tunnel holds a file's id, and goes on once the file is deleted", async () => {
  const id = await mine.upload.openai("The secret is marzipan.")
  const first = await mine.ask.responses("relayed", id)
  expect(provider.last.text).toContain("marzipan")
  await mine.openai.files.delete(id)
  const next = mine.openai.responses.create({
    model: "relayed",
    previous_response_id: first.id,
    input: "And?",
  })
  const { response } = await next.withResponse()
  expect(provider.last.text).toContain("file omitted")
  expect(provider.last.text).not.toContain("marzipan")
  expect(response.headers.get("x-dragoman-losses")).toContain("missing-file")
})
