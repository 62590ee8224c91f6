import { describe, expect, test } from "vitest"
import { collect } from "../support/clients.js"
import { ANSWER, BACKENDS, KEYS, serveBackends } from "../support/held.js"
import { foldEvents } from "../support/interactions.js"

const { server, provider, received, gemini } = await serveBackends()
const { interactions } = gemini()
const NOT_FOUND = { status: 404, error: { error: { code: "not_found" } } }
const said = (type, text) => ({ type, content: [{ type: "text", text }] })

describe.each(BACKENDS)("the model %s", (model) => {
  test("gets the whole chain of interactions, but only the last instruction", async () => {
    const first = await interactions.create({
      model: "chat",
      input: "I am Ada.",
      system_instruction: "Rhyme.",
    })
    const streamed = { model, input: "I like tea.", previous_interaction_id: first.id, stream: true }
    const second = foldEvents(await collect(interactions.create(streamed)))
    const third = await interactions.create({
      model,
      input: "Who am I?",
      system_instruction: "Whisper.",
      previous_interaction_id: second.id,
    })
    expect(third).toMatchObject({ output_text: ANSWER, previous_interaction_id: second.id })
    const prompt = await received(model)
    expect(prompt).toMatch(/I am Ada\..*Noted\..*I like tea\..*Noted\..*Who am I\?/s)
    expect(prompt).toContain("Whisper.")
    expect(prompt).not.toContain("Rhyme.")
  })

  test("gets an uploaded file by its uri, on later turns too", async () => {
    const file = new Blob(["The tide is at 6:14."])
    const { uri } = await gemini().files.upload({ file, config: { mimeType: "text/plain" } })
    const input = [{ type: "document", uri, mime_type: "text/plain" }]
    const { id } = await interactions.create({ model, input })
    await interactions.create({ model, input: "When?", previous_interaction_id: id })
    expect(await received(model)).toMatch(/The tide is at 6:14\..*When\?/s)
    await expect(gemini(KEYS.other).interactions.create({ model, input })).rejects.toMatchObject(NOT_FOUND)
  })
})

test("an interaction is read back with its own input, and a later one outlives its deletion", async () => {
  const first = await interactions.create({ model: "chat", input: "One", labels: { team: "a" } })
  const second = await interactions.create({ model: "chat", input: "Two", previous_interaction_id: first.id })
  expect(await interactions.get(second.id, { include_input: true })).toMatchObject({
    id: second.id,
    status: "completed",
    usage: { total_tokens: 18 },
    input: [said("user_input", "Two")],
    steps: [said("user_input", "Two"), said("model_output", ANSWER)],
    output_text: ANSWER,
  })
  expect((await interactions.get(first.id)).labels).toEqual({ team: "a" })

  await interactions.delete(first.id)
  await expect(interactions.get(first.id)).rejects.toMatchObject(NOT_FOUND)
  await interactions.create({ model: "chat", input: "Three", previous_interaction_id: second.id })
  expect(await received("chat")).toMatch(/One.*Two.*Three/)
})

test("another key's id, an unstored one, a response's and Google's own are not found", async () => {
  const { id } = await interactions.create({ model: "chat", input: "Secret" })
  const unstored = await interactions.create({ model: "chat", input: "Hi", store: false })
  const response = await server.json(
    "/v1/responses",
    { model: "chat", input: "Hi" },
    { "x-api-key": KEYS.mine },
  )
  const asked = provider.requests.length
  for (const [client, name] of [
    [gemini(KEYS.other).interactions, id],
    [interactions, unstored.id],
    [interactions, response.body.id],
    [interactions, "v1_ChdPU0F4"],
  ]) {
    await expect(client.get(name)).rejects.toMatchObject(NOT_FOUND)
    await expect(client.get(name, { stream: true })).rejects.toMatchObject(NOT_FOUND)
    await expect(client.cancel(name)).rejects.toMatchObject(NOT_FOUND)
    await expect(client.delete(name)).rejects.toMatchObject(NOT_FOUND)
    const continued = client.create({ model: "chat", input: "Go on", previous_interaction_id: name })
    await expect(continued).rejects.toMatchObject(NOT_FOUND)
  }
  expect(provider.requests).toHaveLength(asked)
  expect((await interactions.get(id)).id).toBe(id)
})

test("a wrong key is refused in this API's error shape", async () => {
  await expect(gemini("wrong").interactions.create({ model: "chat", input: "Hi" })).rejects.toMatchObject({
    status: 401,
    error: { error: { code: "authentication" } },
  })
})

test("the inspector names the protocol, and shows the history that the model got", async () => {
  const { id } = await interactions.create({ model: "chat", input: "Earlier" })
  await interactions.create({ model: "chat", input: "Later", previous_interaction_id: id })
  const headers = { "x-api-key": KEYS.mine }
  const inspect = async (path) => (await server.json(`/inspector/${path}`, undefined, headers)).body
  const [latest] = (await inspect("overview")).requests
  expect(latest).toMatchObject({ protocol: "gemini-interactions", model: "chat", outputTokens: 7 })
  const { conversation, reply } = await inspect(`requests/${latest.id}`)
  expect(conversation.map(({ parts }) => parts[0].text)).toEqual(["Earlier", ANSWER, "Later"])
  expect(reply).toMatchObject([{ text: ANSWER }])
})
