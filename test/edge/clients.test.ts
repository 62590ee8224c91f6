import { once } from "node:events"
import { buffer } from "node:stream/consumers"
import { AzureOpenAI, toFile } from "openai"
import { describe, expect, test } from "vitest"
import { openai } from "../support/clients.js"
import { chatAnswer, listen, scriptedProvider, sse } from "../support/provider.js"
import { responsesSocket } from "../support/socket.js"
import { KEY, keyTable, startMachine, startWorker, TOKEN } from "./setup.js"

const AUDIO = Buffer.from(Array.from({ length: 700_000 }, (_, at) => at % 251))
const provider = await scriptedProvider()
/** Speaks `AUDIO`, and transcribes a file by saying whether it is that. */
const speechUrl = await listen(async (request, response) => {
  if (request.method === "GET") return response.writeHead(404).end()
  const headers = { "content-type": request.headers["content-type"] }
  const sent = new Response(await buffer(request), { headers })
  if (request.url === "/v1/audio/speech")
    return response.writeHead(200, { "content-type": "audio/mpeg" }).end(AUDIO)
  const { model, file } = Object.fromEntries(await sent.formData())
  const text = `${model} ${AUDIO.equals(Buffer.from(await file.arrayBuffer()))}`
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ text }))
})

const modelsAt = (place) => `
[providers.chat]\nprotocol = "openai-chat"\nbase_url = "${provider.url}/v1"
[providers.speech]\nprotocol = "openai-chat"\nbase_url = "${speechUrl}/v1"
[models.${place}]\nprovider = "chat"
[models.${place}-voice]\nprovider = "speech"\nmodel = "whisper"
`
const worker = await startWorker({
  DRAGOMAN_TUNNEL_TOKEN: TOKEN,
  KEY_me: KEY,
  KEY_slow: "slow",
  DRAGOMAN_CONFIG:
    modelsAt("cloud") +
    keyTable("me", "tokens_per_day = 1000000") +
    keyTable("slow", "requests_per_minute = 1"),
})
await startMachine(worker, modelsAt("machine"))
const client = openai(worker.url)

describe.each(["cloud", "machine"])("with a model in the %s", (model) => {
  test("audio goes both ways byte for byte, also from Azure's client", async () => {
    const voice = `${model}-voice`
    const speech = await client.audio.speech.create({ model: voice, input: "Hi", voice: "alloy" })
    expect(AUDIO.equals(Buffer.from(await speech.arrayBuffer()))).toBe(true)
    const azure = new AzureOpenAI({ endpoint: worker.url, apiKey: KEY, apiVersion: "1", deployment: voice })
    for (const { audio } of [client, azure])
      expect(
        (await audio.transcriptions.create({ model: voice, file: await toFile(AUDIO, "a.mp3") })).text,
      ).toBe("whisper true")
  })

  test("OpenAI's token ids are embedded as text", async () => {
    provider.reply = { data: [{ index: 0, embedding: [1] }] }
    await client.embeddings.create({ model, input: [[15339, 1917]] })
    expect(provider.last.body.input).toEqual(["hello world"])
  })

  test("closing a WebSocket ends the provider's request", async () => {
    const { socket, send, next } = await responsesSocket(worker.url)
    let ended
    provider.reply = (response) => {
      ended = once(response, "close")
      response.write(sse({ choices: [{ delta: { content: "Go" } }] }))
    }
    send({ model, input: "Hi" })
    expect((await next()).type).toBe("response.created")
    socket.close()
    await ended
  })
})

test("a WebSocket needs a key and an allowed origin, and each turn counts against the key's limits", async () => {
  await expect(responsesSocket(worker.url, { authorization: "Bearer wrong" })).rejects.toThrow("401")
  await expect(responsesSocket(worker.url, { origin: "https://other.example" })).rejects.toThrow("403")
  provider.reply = chatAnswer()
  const { ask } = await responsesSocket(worker.url, { authorization: "Bearer slow" })
  expect((await ask({ model: "machine", input: "Hi" })).type).toBe("response.completed")
  expect((await ask({ model: "machine", input: "Hi" })).status).toBe(429)
})
