import { expect, test } from "vitest"
import { openai } from "../support/clients.js"
import { chatAnswer, scriptedProvider } from "../support/provider.js"
import { KEY, keyTable, startMachine, startWorker, TOKEN } from "./setup.js"

const [cloud, nearby] = [await scriptedProvider(), await scriptedProvider()]
const worker = await startWorker({
  DRAGOMAN_TUNNEL_TOKEN: TOKEN,
  KEY_me: KEY,
  DRAGOMAN_CONFIG: `
[providers.cloud]\nprotocol = "openai-chat"\nbase_url = "${cloud.url}/v1"
[models.spare]\nprovider = "cloud"
[models.near]\nfallback = ["spare"]
${keyTable("me")}`,
})
const machine = await startMachine(
  worker,
  `[providers.own]\nprotocol = "openai-chat"\nbase_url = "${nearby.url}/v1"\n[models.near]\nprovider = "own"`,
)
const { responses } = openai(worker.url, { apiKey: KEY })
const ask = (model, more = {}) => responses.create({ model, input: "What is my name?", ...more })
const held = { prompt: { id: "pmpt_abc" } }

test("a vendor's stored prompt is refused by the Worker and by the machine, and no fallback answers without it", async () => {
  for (const model of ["spare", "near"])
    await expect(ask(model, held)).rejects.toMatchObject({ status: 400, param: "prompt" })

  await machine.program.stop()
  await expect(ask("near", held)).rejects.toThrow(/503.*offline/)
  expect([cloud.requests, nearby.requests]).toEqual([[], []])
  cloud.reply = chatAnswer("Hello")
  expect((await ask("near")).output_text).toBe("Hello")
})
