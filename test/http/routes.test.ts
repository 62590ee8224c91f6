import { describe, expect, test } from "vitest"
import { anthropic, collect, gemini, ollama, openai } from "../support/clients.js"
import { chatAnswer, chatStream, providersToml, scriptedProvider, sse, TURNS } from "../support/provider.js"
import { serve } from "../support/server.js"

const provider = await scriptedProvider()
const server = await serve(providersToml(provider.url))
const messages = [{ role: "user", content: "Hi" }]
const client = openai(server.url)

describe.each([
  [
    "openai-chat",
    "/v1/embeddings",
    (vectors) => ({ data: vectors.map((embedding, index) => ({ index, embedding })).reverse() }),
  ],
  [
    "gemini",
    "/v1beta/models/m:batchEmbedContents",
    (vectors) => ({ embeddings: vectors.map((values) => ({ values })) }),
  ],
  ["ollama", "/api/embed", (embeddings) => ({ embeddings })],
])("embeddings from %s", (upstream, path, reply) => {
  const model = `${upstream}/m`
  const vectors = [
    [0.5, -1],
    [0.25, 2],
  ]

  test("reach every SDK, OpenAI's in base64 and as floats", async () => {
    provider.reply = reply(vectors)
    for (const encoding_format of [undefined, "float"]) {
      const { data } = await client.embeddings.create({
        model,
        input: ["a", "b"],
        encoding_format,
        dimensions: 2,
      })
      expect(data.map(({ embedding }) => [...embedding])).toEqual(vectors)
    }
    expect([provider.last.path, provider.last.text]).toEqual([path, expect.stringMatching(/imension\w+":2/)])
    expect(
      (await gemini(server.url).models.embedContent({ model, contents: ["a", "b"] })).embeddings,
    ).toEqual(vectors.map((values) => ({ values })))
    expect((await ollama(server.url).embed({ model, input: ["a", "b"] })).embeddings).toEqual(vectors)
    provider.reply = reply([vectors[0]])
    expect((await ollama(server.url).embeddings({ model, prompt: "a" })).embedding).toEqual(vectors[0])
    expect(
      (await server.json(`/v1beta/models/${model}:embedContent`, { content: { parts: [{ text: "a" }] } }))
        .body.embedding.values,
    ).toEqual(vectors[0])
    expect(
      (await server.json("/v1/embeddings", { model, input: "a", encoding_format: "base64" })).body.data[0]
        .embedding,
    ).toBe("AAAAPwAAgL8=")
  })
})

test.each([
  ["anthropic", "/v1/messages/count_tokens", { input_tokens: 42 }],
  ["openai-responses", "/v1/responses/input_tokens", { input_tokens: 42 }],
  ["gemini", "/v1beta/models/m:countTokens", { totalTokens: 42 }],
])("tokens are counted by a provider of %s, for every client that can ask", async (upstream, path, reply) => {
  provider.reply = reply
  const model = `${upstream}/m`
  expect((await anthropic(server.url).messages.countTokens({ model, messages })).input_tokens).toBe(42)
  expect((await gemini(server.url).models.countTokens({ model, contents: "Hi" })).totalTokens).toBe(42)
  expect((await client.responses.inputTokens.count({ model, input: "Hi" })).input_tokens).toBe(42)
  expect([provider.last.path, provider.last.body.max_tokens]).toEqual([path, undefined])
})

test("where a provider cannot count, the count is an estimate, and says so", async () => {
  const { body, losses } = await server.json("/v1/messages/count_tokens", {
    model: "openai-chat/m",
    messages: [{ role: "user", content: "word ".repeat(700) }],
  })
  expect([body.input_tokens, losses]).toEqual([
    1004,
    [{ path: "input_tokens", action: "changed", code: "estimated" }],
  ])
})

describe("completions", () => {
  const logprobs = {
    tokens: ["A", "bc"],
    token_logprobs: [-1, -2],
    top_logprobs: [{ A: -1 }, { bc: -2 }],
    text_offset: [0, 1],
  }

  test.each(["openai-chat", "openai-responses"])(
    "go to the completions route of a provider of %s, with no chat template",
    async (upstream) => {
      provider.reply = sse(
        {
          choices: [
            { index: 0, text: "Abc", logprobs, finish_reason: "length" },
            { index: 1, text: "D", finish_reason: "stop" },
          ],
        },
        "[DONE]",
      )
      const asked = { model: `${upstream}/m`, prompt: [[1, 2], [3]], suffix: "end", echo: true, logprobs: 1 }
      expect((await client.completions.create(asked)).choices).toEqual([
        { index: 0, text: "Abc", logprobs, finish_reason: "length" },
        { index: 1, text: "D", logprobs: null, finish_reason: "stop" },
      ])
      expect(provider.last).toMatchObject({ path: "/v1/completions", body: { ...asked, model: "m" } })
      const chunks = await collect(client.completions.create({ ...asked, stream: true }))
      expect(
        chunks.map(({ object, choices: [one] }) => `${object} ${one.finish_reason ?? one.text}`),
      ).toEqual(["Abc", "D", "length", "stop"].map((end) => `text_completion ${end}`))
    },
  )

  test("and Ollama's generate route map both ways", async () => {
    provider.reply = '{"response":"mid","done":true}'
    expect(
      (await client.completions.create({ model: "ollama/m", prompt: "a", suffix: "z" })).choices[0].text,
    ).toBe("mid")
    expect(provider.last).toMatchObject({ path: "/api/generate", body: { prompt: "a", suffix: "z" } })
    provider.reply = { choices: [{ text: "mid", finish_reason: "stop" }] }
    expect(
      (await ollama(server.url).generate({ model: "openai-chat/m", prompt: "a", suffix: "z" })).response,
    ).toBe("mid")
    expect(provider.last).toMatchObject({ path: "/v1/completions", body: { prompt: "a", suffix: "z" } })
    provider.reply = chatAnswer()
    const lines = await collect(
      ollama(server.url).generate({ model: "openai-chat/m", prompt: "Hi", system: "Rules", stream: true }),
    )
    expect([lines.map(({ response }) => response).join(""), provider.last.body.messages]).toEqual([
      "Hello",
      [{ role: "system", content: "Rules" }, ...messages],
    ])
  })

  test("become a message for a provider that has none, and a suffix is refused there", async () => {
    provider.reply = TURNS.anthropic
    expect(await server.json("/v1/completions", { model: "anthropic/m", prompt: "Hi" })).toMatchObject({
      body: { choices: [{ text: "Checking." }] },
      losses: [{ path: "prompt" }],
    })
    expect(
      (await server.json("/v1/completions", { model: "anthropic/m", prompt: "Hi", suffix: "z" })).body.error
        .param,
    ).toBe("suffix")
  })
})

describe("the rest of chat", () => {
  test("n and log probabilities cross to Gemini and back", async () => {
    const token = { token: "é", logProbability: -1 }
    const candidate = (index) => ({
      index,
      content: { parts: [{ text: "é" }] },
      finishReason: "STOP",
      logprobsResult: { chosenCandidates: [token], topCandidates: [{ candidates: [token] }] },
    })
    provider.reply = { candidates: [candidate(0), candidate(1)] }
    const asked = { model: "gemini/m", messages, n: 2, logprobs: true, top_logprobs: 1 }
    const chance = { token: "é", logprob: -1, bytes: [195, 169] }
    for (const reply of [
      await client.chat.completions.create(asked),
      await client.chat.completions.stream(asked).finalChatCompletion(),
    ]) {
      expect(reply.choices).toMatchObject(
        [0, 1].map((index) => ({
          index,
          message: { content: "é" },
          logprobs: { content: [{ ...chance, top_logprobs: [chance] }] },
        })),
      )
    }
    expect(provider.last.body.generationConfig).toEqual({
      candidateCount: 2,
      responseLogprobs: true,
      logprobs: 1,
    })
  })

  test("the old functions form is answered in kind", async () => {
    provider.reply = chatStream(
      { tool_calls: [{ index: 0, id: "a", function: { name: "f", arguments: "{}" } }] },
      { finish_reason: "tool_calls" },
    )
    const history = [
      ...messages,
      { role: "assistant", function_call: { name: "f", arguments: "{}" } },
      { role: "function", name: "f", content: "R" },
    ]
    const asked = {
      model: "openai-chat/m",
      messages: history,
      functions: [{ name: "f" }],
      function_call: { name: "f" },
    }
    for (const reply of [
      await client.chat.completions.create(asked),
      await client.chat.completions.stream(asked).finalChatCompletion(),
    ]) {
      expect(reply.choices[0]).toMatchObject({
        finish_reason: "function_call",
        message: { function_call: { name: "f", arguments: "{}" } },
      })
    }
    const { messages: sent, tool_choice } = provider.last.body
    expect([sent[2].tool_call_id, tool_choice.function]).toEqual([sent[1].tool_calls[0].id, { name: "f" }])
  })

  test("with seals_in_ids off, the id stays short and the seal rides in extra_content", async () => {
    const plain = openai((await serve(`[server]\nseals_in_ids = false\n${providersToml(provider.url)}`)).url)
      .chat.completions
    provider.reply = TURNS.anthropic
    const { message } = (await plain.create({ model: "anthropic/m", messages })).choices[0]
    await plain.create({ model: "anthropic/m", messages: [...messages, message] })
    expect([message.tool_calls[0].id, provider.last.body.messages[1].content[0].signature]).toEqual([
      "c1",
      "SEAL+/==",
    ])
  })

  test("Dynamo's annotations pass through", async () => {
    provider.reply = `event: token_ids\n: [1,2]\n\n${chatAnswer()}`
    const [, annotation] = await collect(
      client.chat.completions.create({
        model: "openai-chat/m",
        messages,
        stream: true,
        nvext: { annotations: ["token_ids"] },
      }),
    )
    expect(annotation.nvext).toEqual({ token_ids: [1, 2] })
  })
})

test("a hosted tool's blocks reach a client of their own protocol, and are reported lost to any other", async () => {
  const search = { type: "server_tool_use", id: "s", name: "web_search", input: { query: "q" } }
  const cited = {
    type: "text",
    text: "Found",
    citations: [{ type: "web_search_result_location", url: "https://example.com" }],
  }
  const block = (index, content_block, ...deltas) => [
    { type: "content_block_start", index, content_block },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index },
  ]
  provider.reply = sse(
    { type: "message_start", message: { container: { id: "c" }, usage: { input_tokens: 1 } } },
    ...block(0, { ...search, input: {} }, { type: "input_json_delta", partial_json: '{"query":"q"}' }),
    ...block(
      1,
      { type: "text", text: "" },
      { type: "citations_delta", citation: cited.citations[0] },
      { type: "text_delta", text: "Found" },
    ),
    {
      type: "message_delta",
      delta: { stop_reason: "pause_turn" },
      usage: { output_tokens: 2, server_tool_use: { web_search_requests: 1 } },
    },
    { type: "message_stop" },
  )
  const asked = { model: "anthropic/m", max_tokens: 9, messages }
  for (const reply of [
    await anthropic(server.url).messages.create(asked),
    await anthropic(server.url).messages.stream(asked).finalMessage(),
  ]) {
    expect(reply).toMatchObject({
      content: [search, cited],
      stop_reason: "pause_turn",
      container: { id: "c" },
      usage: { server_tool_use: { web_search_requests: 1 } },
    })
  }
  const { losses } = await server.json("/v1/chat/completions", asked)
  expect(losses.map(({ path }) => path)).toEqual(["reply.server_tool_use"])
})

test("a model's name cannot lead a request to another of the provider's paths", async () => {
  provider.reply = TURNS.gemini
  await server.json("/v1/chat/completions", { model: "gemini/../../files?x=#", messages })
  expect(provider.last.path).toBe("/v1beta/models/..%2F..%2Ffiles%3Fx%3D%23:generateContent")
})
