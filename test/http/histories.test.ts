import { ThreadFingerprintMismatchError, ThreadNotFoundError } from "@anthropic-ai/sdk/resources/messages"
import { beforeEach, describe, expect, test } from "vitest"
import { collect } from "../support/clients.js"
import { user } from "../support/engine.js"
import { ANSWER, answerAny, BACKENDS, KEYS, serveBackends } from "../support/held.js"
import { foldEvents } from "../support/interactions.js"
import { chatStream } from "../support/provider.js"
import { responsesSocket } from "../support/socket.js"

// test/http/provider-histories.test.ts has the ids that a provider issued, and test/edge/histories.test.ts the Worker.

const held = await serveBackends({ toml: "[limits]\nbody_mb = 1" })
const { server, provider, received } = held
const [openai, anthropic, gemini] = [held.openai(), held.anthropic(), held.gemini()]
const MINE = { authorization: `Bearer ${KEYS.mine}` }
const notFound = { status: 404 }
const { interactions } = gemini
const interactionNotFound = { ...notFound, error: { error: { code: "not_found" } } }
const textsOf = (items) => items.map(({ content }) => content[0].text)
const sentTexts = () => provider.last.body.messages.map(({ content }) => content)

beforeEach(() => {
  provider.reply = answerAny
})

describe.each(BACKENDS)("a history that another model began reaches %s", (model) => {
  const first = model === "chat" ? "claude" : "chat"

  test("as a conversation", async () => {
    const { id } = await openai.conversations.create({ items: [user("I am Ann.")] })
    await openai.responses.create({ model: first, conversation: id, input: "I like tea." })
    const streamed = await openai.responses
      .stream({ model, conversation: { id }, input: "And cake." })
      .finalResponse()
    const whole = await openai.responses.create({ model, conversation: id, input: "Who am I?", store: false })
    expect(await received(model)).toMatch(/I am Ann.*I like tea.*Noted.*And cake.*Noted.*Who am I/s)
    expect(await received(model)).not.toContain("dgm")
    expect([streamed.conversation, whole.conversation]).toEqual([{ id }, { id }])
    expect((await openai.conversations.items.list(id)).data).toHaveLength(7)
  })

  test("as a thread, with its system prompt and tools", async () => {
    const tools = [{ name: "brew_tea", input_schema: { type: "object" } }]
    const thread = anthropic.beta.messages.thread({
      model: first,
      max_tokens: 50,
      system: "Be brief.",
      tools,
    })
    await thread.send(user("I am Ann."))
    thread.update({ model })
    await thread.stream(user("I like tea.")).finalMessage()
    const previous = thread.previousMessageId
    await anthropic.beta.messages.create({
      model,
      max_tokens: 50,
      thread: { type: "continue", previous_message_id: previous },
      messages: [user("Who am I?")],
    })
    const sent = await received(model)
    expect(sent).toMatch(/I am Ann.*Noted.*I like tea.*Noted.*Who am I/s)
    expect([sent.includes("Be brief."), sent.includes("brew_tea"), sent.includes(previous)]).toEqual([
      true,
      true,
      false,
    ])
  })

  test("as a cached content, with its system instruction and tools", async () => {
    const tools = [{ functionDeclarations: [{ name: "brew_tea" }] }]
    const { name } = await gemini.caches.create({
      model: first,
      config: { contents: "I am Ann.", systemInstruction: "Be brief.", tools },
    })
    const request = { model, contents: "Who am I?", config: { cachedContent: name } }
    for (const ask of [
      () => gemini.models.generateContent(request),
      async () => collect(await gemini.models.generateContentStream(request)),
      () => gemini.interactions.create({ model, input: "Who am I?", cached_content: name }),
    ]) {
      await ask()
      const sent = await received(model)
      expect(sent).toMatch(/I am Ann.*Who am I/s)
      expect([sent.includes("Be brief."), sent.includes("brew_tea")]).toEqual([true, true])
    }
  })

  test("as a chain of interactions, with only the last instruction", async () => {
    const one = await interactions.create({
      model: first,
      input: "I am Ada.",
      system_instruction: "Rhyme.",
    })
    const streamed = { model, input: "I like tea.", previous_interaction_id: one.id, stream: true }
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

  test("as an interaction that names an uploaded file", async () => {
    const file = new Blob(["The tide is at 6:14."])
    const { uri } = await gemini.files.upload({ file, config: { mimeType: "text/plain" } })
    const input = [{ type: "document", uri, mime_type: "text/plain" }]
    const { id } = await interactions.create({ model: first, input })
    await interactions.create({ model, input: "When?", previous_interaction_id: id })
    expect(await received(model)).toMatch(/The tide is at 6:14\..*When\?/s)
    await expect(held.gemini(KEYS.other).interactions.create({ model, input })).rejects.toMatchObject(
      interactionNotFound,
    )
  })
})

describe("a conversation", () => {
  const { conversations, responses } = openai
  const model = "chat"

  test("is created, read, updated and deleted, and so are its items", async () => {
    const created = await conversations.create({ metadata: { topic: "tea" }, items: [user("one")] })
    const { id } = created
    expect(await conversations.retrieve(id)).toEqual(created)
    await conversations.update(id, { metadata: { topic: "cake" } })
    expect((await conversations.retrieve(id)).metadata).toEqual({ topic: "cake" })
    const added = await conversations.items.create(id, { items: [user("two"), user("three")] })
    const [two] = added.data
    expect(await conversations.items.retrieve(two.id, { conversation_id: id })).toEqual(two)
    expect(textsOf(await collect(conversations.items.list(id, { limit: 2 })))).toEqual([
      "three",
      "two",
      "one",
    ])
    await conversations.items.delete(two.id, { conversation_id: id })
    await expect(conversations.items.retrieve(two.id, { conversation_id: id })).rejects.toMatchObject(
      notFound,
    )
    await responses.create({ model, conversation: id })
    expect(JSON.stringify(sentTexts())).toMatch(/^[^w]*one[^w]*three[^w]*$/)
    expect(await conversations.delete(id)).toEqual({ id, object: "conversation.deleted", deleted: true })
    await expect(responses.create({ model, conversation: id, input: "Hi" })).rejects.toMatchObject(notFound)
  })

  test("loses none of the turns and items that are added at once", async () => {
    const { id } = await conversations.create()
    await Promise.all(
      Array.from({ length: 8 }, (_, at) => [
        responses.create({ model, conversation: id, input: `asked ${at}` }),
        conversations.items.create(id, { items: [user(`added ${at}`)] }),
      ]).flat(),
    )
    const texts = textsOf(await collect(conversations.items.list(id, { order: "asc" })))
    expect([texts.length, new Set(texts).size]).toEqual([24, 17])
    expect(texts.filter((_, at) => texts[at - 1]?.startsWith("asked"))).toEqual(Array(8).fill(ANSWER))
  })

  test("is emptied page by page while items are added and read, and keeps none of the deleted text", async () => {
    const { id } = await conversations.create({
      items: [..."abcde"].map((letter) => user(letter.repeat(9000))),
    })
    for await (const item of conversations.items.list(id, { limit: 2 })) {
      await Promise.all([
        conversations.items.delete(item.id, { conversation_id: id }),
        responses.create({ model, conversation: id, input: "kept", store: false }),
        conversations.items.create(id, { items: [user("kept")] }),
      ])
    }
    const texts = textsOf((await conversations.items.list(id)).data)
    expect(texts.sort()).toEqual([...Array(5).fill(ANSWER), ...Array(10).fill("kept")])
    const [stored] = (await server.json("/stored?kind=conversation", undefined, MINE)).body.data
    expect(stored.bytes).toBeLessThan(9000)
  })

  test("refuses an item that it has already, as a chain of responses does", async () => {
    const { id: conversation } = await conversations.create()
    const { id, output } = await responses.create({ model, conversation, input: "Hi" })
    for (const history of [{ conversation }, { previous_response_id: id }])
      for (const again of [output[0], { type: "item_reference", id: output[0].id }])
        await expect(
          responses.create({ model, ...history, input: [again, user("Well?")] }),
        ).rejects.toMatchObject({ status: 400, param: "input[0].id" })
  })

  test("lists and deletes each of two items that share an id", async () => {
    const { id } = await conversations.create({
      items: ["a", "b"].map((text) => ({ ...user(text), id: "msg_1" })),
    })
    const [second] = await collect(conversations.items.list(id, { limit: 1 }))
    await conversations.items.delete(second.id, { conversation_id: id })
    expect(textsOf((await conversations.items.list(id)).data)).toEqual(["a"])
  })

  test("is counted, compacted, and continued over a WebSocket", async () => {
    const { id } = await conversations.create({ items: [user("Tea is good. ".repeat(300))] })
    expect((await responses.inputTokens.count({ model, conversation: id })).input_tokens).toBeGreaterThan(
      1000,
    )
    await server.json("/v1/responses/compact", { model, conversation: id }, MINE)
    expect(provider.last.text).toContain("Tea is good.")
    const { ask } = await responsesSocket(server.url, MINE)
    await ask({ model, conversation: id, input: "one", store: false })
    expect((await ask({ model, conversation: id, input: "two" })).response.conversation).toEqual({ id })
    expect(provider.last.text).toMatch(/Tea is good.*one.*Noted.*two/)
    expect((await conversations.items.list(id)).data).toHaveLength(5)
  })

  test("goes on from a summary that was made in it", async () => {
    const { id } = await conversations.create({
      items: [user("Tea?"), { role: "assistant", content: "Tea is good. ".repeat(600) }],
    })
    await responses.create({ model, conversation: id, input: [{ type: "compaction_trigger" }] })
    await responses.create({ model, conversation: id, input: "Well?" })
    expect(provider.last.text).toMatch(/Noted.*Well\?/)
    expect(provider.last.text).not.toContain("Tea is good.")
  })

  test("is part of the history of a response that was made in it, as it was then", async () => {
    const { id } = await conversations.create({ items: [user("deleted"), user("before")] })
    const [first] = (await conversations.items.list(id, { order: "asc" })).data
    const made = await responses.create({ model, conversation: id, input: "during" })
    const [later] = (await conversations.items.create(id, { items: [user("later")] })).data
    await conversations.items.delete(first.id, { conversation_id: id })
    await responses.create({ model, previous_response_id: made.id, input: "next" })
    expect(provider.last.text).toMatch(/before.*during.*Noted.*next/)
    expect(provider.last.text).not.toMatch(/later|deleted/)
    await responses.create({ model, input: [{ type: "item_reference", id: later.id }] })
    expect(sentTexts()).toEqual(["later"])
  })

  test.each([true, false])("that is deleted during a turn fails that turn (stream: %s)", async (stream) => {
    const { id } = await conversations.create()
    provider.reply = (response, request) => conversations.delete(id).then(() => answerAny(response, request))
    const asked = responses.create({ model, conversation: id, input: "Hi", stream })
    await expect(stream ? asked.then(collect) : asked).rejects.toThrow("was deleted during this request")
  })

  test("refuses what would spoil it", async () => {
    const { id } = await conversations.create()
    const refused = (param) => ({ status: 400, param: expect.stringContaining(param) })
    const add = (item) => conversations.items.create(id, { items: [item] })
    await expect(add({ role: "nobody", content: "Hi" })).rejects.toMatchObject(refused("role"))
    await expect(add({ type: "item_reference", id: "msg_1" })).rejects.toMatchObject(refused("items[0]"))
    await expect(
      responses.create({ model, conversation: id, previous_response_id: "resp_1" }),
    ).rejects.toMatchObject(refused("conversation"))
    await expect(responses.create({ model, conversation: id, input: [{ role: "nobody" }] })).rejects.toThrow()
    expect((await conversations.items.list(id)).data).toEqual([])
  })
})

describe("a thread", () => {
  const send = (thread, content, fields = {}) =>
    anthropic.beta.messages.create({
      model: "claude",
      max_tokens: 50,
      thread,
      messages: [user(content)],
      ...fields,
    })
  const after = ({ id }) => ({ type: "continue", previous_message_id: id })

  test("keeps a streamed tool call digit for digit, and pairs the next turn's result with it", async () => {
    const call = { index: 0, id: "c1", function: { name: "find", arguments: '{"id":1234567890123456789}' } }
    provider.reply = chatStream({ tool_calls: [call] }, { finish_reason: "tool_calls" })
    const tools = [{ name: "find", input_schema: { type: "object" } }]
    const request = {
      model: "chat",
      max_tokens: 50,
      tools,
      thread: { type: "create" },
      messages: [user("Find")],
    }
    const called = await anthropic.beta.messages.stream(request).finalMessage()
    provider.reply = answerAny
    await send(after(called), [{ type: "tool_result", tool_use_id: called.content[0].id, content: "Found" }])
    expect(provider.last.text).toMatch(/"input":\{"id":1234567890123456789\}.*"tool_use_id":"c1".*Found/)
  })

  test("sends only the cache marks of its latest turn", async () => {
    const marked = (text) => [{ type: "text", text, cache_control: { type: "ephemeral" } }]
    const nested = { type: "document", source: { type: "content", content: marked("inner") } }
    await send(after(await send({ type: "create" }, [...marked("one"), nested])), marked("two"))
    expect(sentTexts().map((content) => JSON.stringify(content).includes("cache_control"))).toEqual([
      false,
      false,
      true,
    ])
  })

  test("refuses another system prompt, and takes the same one", async () => {
    const first = await send({ type: "create" }, "one", { system: "Be brief." })
    await expect(send(after(first), "two", { system: "Ramble." })).rejects.toThrow(
      ThreadFingerprintMismatchError,
    )
    await send(after(first), "two", { system: "Be brief." })
  })

  test("that is gone is sent again by the SDK", async () => {
    const thread = anthropic.beta.messages.thread({ model: "chat", max_tokens: 50 })
    const first = await thread.send(user("one"))
    await fetch(`${server.url}/stored/${first.id}`, { method: "DELETE", headers: MINE })
    await expect(send(after(first), "two")).rejects.toThrow(ThreadNotFoundError)
    await thread.send(user("two"))
    expect(sentTexts()).toEqual(["one", ANSWER, "two"])
  })
})

describe("a cached content", () => {
  const create = (config) => gemini.caches.create({ model: "chat", config: { contents: "Tea", ...config } })
  const ask = (config) => gemini.models.generateContent({ model: "chat", contents: "Hi", config })
  const secondsOf = ({ expireTime, updateTime }) =>
    Math.round((Date.parse(expireTime) - Date.parse(updateTime)) / 1000)

  test("is read, listed, given a new lifetime and deleted", async () => {
    const [older, newer] = [await create({ displayName: "older" }), await create({ ttl: "90s" })]
    expect(await gemini.caches.get({ name: older.name })).toEqual(older)
    const updated = await gemini.caches.update({ name: older.name, config: { ttl: "300s" } })
    const endless = await create({ ttl: "999999999s" })
    expect([older, newer, updated, endless].map(secondsOf)).toEqual([3600, 90, 300, 30 * 86_400])
    const listed = await collect(await gemini.caches.list({ config: { pageSize: 2 } }))
    expect(listed.slice(0, 3)).toEqual([endless, newer, updated])
    await gemini.caches.delete({ name: older.name })
    await expect(ask({ cachedContent: older.name })).rejects.toMatchObject(notFound)
  })

  test("stays before the later interactions of a chain, without its instruction", async () => {
    const { name } = await create({ systemInstruction: "Be brief." })
    const interact = (fields) => gemini.interactions.create({ model: "chat", input: "Hi", ...fields })
    const { id } = await interact({ cached_content: name })
    expect(sentTexts()).toEqual(["Be brief.", "Tea", "Hi"])
    await interact({ previous_interaction_id: id, system_instruction: "Ramble." })
    expect(sentTexts()).toEqual(["Ramble.", "Tea", "Hi", ANSWER, "Hi"])
    await expect(interact({ cached_content: name, system_instruction: "Ramble." })).rejects.toThrow(
      "system_instruction",
    )
    await gemini.caches.delete({ name })
    await expect(interact({ previous_interaction_id: id })).rejects.toMatchObject(notFound)
  })

  test("is not created without one of its files", async () => {
    const file = { role: "user", parts: [{ fileData: { fileUri: `files/dgm${"0".repeat(32)}` } }] }
    const said = (role) => ({ role, parts: [{ text: "Hi" }] })
    await expect(create({ contents: [file, said("model"), said("user")] })).rejects.toMatchObject(notFound)
  })

  test("expires", async () => {
    const { name } = await create({ ttl: "0.05s" })
    await expect.poll(() => ask({ cachedContent: name }).catch(({ status }) => status)).toBe(404)
  })

  test("is counted, also in snake_case", async () => {
    const { name, usageMetadata } = await create({ contents: "Tea is good. ".repeat(300) })
    const request = { cached_content: name, contents: [{ parts: [{ text: "Hi" }] }] }
    const { body } = await server.json(
      "/v1beta/models/chat:countTokens",
      { generate_content_request: request },
      MINE,
    )
    expect(usageMetadata.totalTokenCount).toBeGreaterThan(1000)
    expect(body.totalTokens).toBeGreaterThan(usageMetadata.totalTokenCount)
  })

  test("refuses a second system instruction, a malformed content, and an expiry in the past", async () => {
    const { name } = await create({ systemInstruction: "Be brief." })
    await expect(ask({ cachedContent: name, systemInstruction: "Ramble." })).rejects.toThrow(
      "systemInstruction",
    )
    await expect(create({ contents: [{ role: "nobody", parts: [{ text: "" }] }] })).rejects.toThrow(
      "contents[0].role",
    )
    await expect(create({ expireTime: "2020-01-01T00:00:00Z" })).rejects.toThrow("expireTime")
  })
})

describe("an interaction", () => {
  const said = (type, text) => ({ type, content: [{ type: "text", text }] })

  test("is read back with its own input, and a later one outlives its deletion", async () => {
    const first = await interactions.create({ model: "chat", input: "One", labels: { team: "a" } })
    const second = await interactions.create({
      model: "chat",
      input: "Two",
      previous_interaction_id: first.id,
    })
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
    await expect(interactions.get(first.id)).rejects.toMatchObject(interactionNotFound)
    await interactions.create({ model: "chat", input: "Three", previous_interaction_id: second.id })
    expect(await received("chat")).toMatch(/One.*Two.*Three/)
  })

  test("is not found by another key, or if it is unstored, a response or Google's own", async () => {
    const { id } = await interactions.create({ model: "chat", input: "Secret" })
    const unstored = await interactions.create({ model: "chat", input: "Hi", store: false })
    const response = await server.json(
      "/v1/responses",
      { model: "chat", input: "Hi" },
      { "x-api-key": KEYS.mine },
    )
    const asked = provider.requests.length
    for (const [client, name] of [
      [held.gemini(KEYS.other).interactions, id],
      [interactions, unstored.id],
      [interactions, response.body.id],
      [interactions, "v1_ChdPU0F4"],
    ]) {
      await expect(client.get(name)).rejects.toMatchObject(interactionNotFound)
      await expect(client.get(name, { stream: true })).rejects.toMatchObject(interactionNotFound)
      await expect(client.cancel(name)).rejects.toMatchObject(interactionNotFound)
      await expect(client.delete(name)).rejects.toMatchObject(interactionNotFound)
      const continued = client.create({ model: "chat", input: "Go on", previous_interaction_id: name })
      await expect(continued).rejects.toMatchObject(interactionNotFound)
    }
    expect(provider.requests).toHaveLength(asked)
    expect((await interactions.get(id)).id).toBe(id)
  })

  test("with a wrong key is refused in this API's error shape", async () => {
    await expect(
      held.gemini("wrong").interactions.create({ model: "chat", input: "Hi" }),
    ).rejects.toMatchObject({
      status: 401,
      error: { error: { code: "authentication" } },
    })
  })

  test("is shown in the inspector with its protocol and its history", async () => {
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
})

test("a history with its request is no larger than a body may be", async () => {
  const [model, half] = ["chat", "x".repeat(600_000)]
  const { id } = await openai.responses.create({ model, input: half })
  const [item] = (await openai.responses.inputItems.list(id)).data
  const conversation = await openai.conversations.create({ items: [user(half)] })
  const turn = (thread) =>
    anthropic.beta.messages.create({ model, max_tokens: 9, thread, messages: [user(half)] })
  const message = await turn({ type: "create" })
  const cache = await gemini.caches.create({ model, config: { contents: half } })
  for (const ask of [
    () => openai.responses.create({ model, input: half, previous_response_id: id }),
    () => openai.responses.create({ model, input: Array(250).fill({ type: "item_reference", id: item.id }) }),
    () => openai.responses.create({ model, input: half, conversation: conversation.id }),
    () => openai.conversations.items.create(conversation.id, { items: [user(half)] }),
    () => turn({ type: "continue", previous_message_id: message.id }),
    () => gemini.models.generateContent({ model, contents: half, config: { cachedContent: cache.name } }),
  ])
    await expect(ask()).rejects.toMatchObject({
      status: 413,
      message: expect.stringContaining("limits.body_mb"),
    })
})

describe("what one key holds", () => {
  const OTHER = { authorization: `Bearer ${KEYS.other}` }
  const [model, contents, messages] = ["chat", "Hi", [user("Hi")]]
  const theirs = {}

  test("is listed for it, page by page", async () => {
    const { other } = KEYS
    theirs.conversation = (await held.openai(other).conversations.create()).id
    theirs.cache = (await held.gemini(other).caches.create({ model, config: { contents } })).name
    theirs.response = (await held.openai(other).responses.create({ model, input: "Hi" })).id
    const request = { model, max_tokens: 9, messages, thread: { type: "create" } }
    theirs.thread = (await held.anthropic(other).beta.messages.create(request)).id
    const list = async (query) => (await server.json(`/stored?${query}`, undefined, OTHER)).body
    const { data } = await list("")
    expect(data.map(({ kind }) => kind).sort()).toEqual([
      "cached_content",
      "conversation",
      "response",
      "thread",
    ])
    const paged = []
    for (let page = { has_more: true, next: "" }; page.has_more; paged.push(...page.data))
      page = await list(`limit=1&after=${page.next}`)
    expect(paged).toEqual(data)
    const [thread] = (await list("kind=thread")).data
    expect([thread.id, thread.expires_at - thread.created_at]).toEqual([theirs.thread, 30 * 86_400])
  })

  test("is not found by another", async () => {
    const thread = { type: "continue", previous_message_id: theirs.thread }
    const before = provider.requests.length
    for (const ask of [
      () => openai.conversations.retrieve(theirs.conversation),
      () => openai.conversations.items.create(theirs.conversation, { items: messages }),
      () => openai.conversations.delete(theirs.conversation),
      () => openai.responses.create({ model, conversation: theirs.conversation, input: "Hi" }),
      () => openai.responses.retrieve(theirs.response),
      () => anthropic.beta.messages.create({ model: "claude", max_tokens: 9, messages, thread }),
      () => gemini.caches.get({ name: theirs.cache }),
      () => gemini.caches.update({ name: theirs.cache, config: { ttl: "1s" } }),
      () => gemini.models.generateContent({ model, contents, config: { cachedContent: theirs.cache } }),
      () => gemini.interactions.create({ model, input: "Hi", cached_content: theirs.cache }),
    ])
      await expect(ask()).rejects.toMatchObject(notFound)
    expect(provider.requests.length).toBe(before)
  })

  test("is deleted by that key alone", async () => {
    const remove = async (id, headers) =>
      (await fetch(`${server.url}/stored/${id}`, { method: "DELETE", headers })).status
    for (const { id } of (await server.json("/stored", undefined, OTHER)).body.data)
      expect([await remove(id, MINE), await remove(id, OTHER), await remove(id, OTHER)]).toEqual([
        404, 200, 404,
      ])
    expect((await server.json("/stored", undefined, OTHER)).body.data).toEqual([])
  })
})
