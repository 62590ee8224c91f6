import { describe, expect, test } from "vitest"
import { anthropic, collect, gemini, ollama, openai } from "../support/clients.js"
import { serveLibrary } from "../support/library-app.js"
import { chatStream, providersToml, scriptedProvider, sse } from "../support/provider.js"

const provider = await scriptedProvider()
const { url, json } = await serveLibrary(providersToml(provider.url))
const messages = [{ role: "user", content: "Go" }]

/** Each SDK's last word on a reply, in the part of it that holds the answer. */
const ASK = {
  async "openai-chat"(model, stream) {
    const { completions } = openai(url).chat
    const body = { model, messages }
    return (await (stream ? completions.stream(body).finalChatCompletion() : completions.create(body)))
      .choices[0].message
  },
  async "openai-responses"(model, stream) {
    const { responses } = openai(url)
    const body = { model, input: "Go", store: false }
    return (await (stream ? responses.stream(body).finalResponse() : responses.create(body))).output
  },
  async anthropic(model, stream) {
    const body = { model, messages, max_tokens: 100 }
    const client = anthropic(url).messages
    return (await (stream ? client.stream(body).finalMessage() : client.create(body))).content
  },
  async gemini(model, stream) {
    const { models } = gemini(url)
    const body = { model, contents: "Go" }
    const chunks = stream
      ? await collect(models.generateContentStream(body))
      : [await models.generateContent(body)]
    const candidates = chunks.flatMap((chunk) => chunk.candidates)
    return { ...candidates.at(-1), parts: candidates.flatMap(({ content }) => content.parts) }
  },
  async ollama(model, stream) {
    const reply = ollama(url).chat({ model, messages, stream })
    return (stream ? await collect(reply) : [await reply]).map(({ message }) => message)
  },
}

const converse = async (model) =>
  (
    await json(`/model/${encodeURIComponent(model)}/converse`, {
      messages: [{ role: "user", content: [{ text: "Go" }] }],
    })
  ).body.output.message.content

const pairs = (replies, clients) =>
  Object.keys(replies).flatMap((from) =>
    Object.keys(clients).flatMap((to) =>
      to === from ? [] : [false, true].map((stream) => [from, to, stream]),
    ),
  )

describe("a generated image", () => {
  const PNG =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
  const inlineData = { mimeType: "image/png", data: PNG }
  const images = [{ type: "image_url", image_url: { url: `data:image/png;base64,${PNG}` } }]
  const REPLIES = {
    gemini: sse(
      {
        candidates: [
          { content: { parts: [{ inlineData: { ...inlineData, data: "iVBORdraft" }, thought: true }] } },
        ],
      },
      { candidates: [{ content: { parts: [{ text: "Here." }, { inlineData }] }, finishReason: "STOP" }] },
    ),
    "openai-chat": chatStream({ content: "Here." }, { images }, { finish_reason: "stop" }),
    "openai-responses": JSON.stringify({
      status: "completed",
      output: [{ type: "image_generation_call", id: "ig_1", status: "completed", result: PNG }],
    }),
  }
  const FOUND = {
    "openai-chat": [(message) => message.images, images],
    "openai-responses": [(output) => output.flatMap(({ result }) => result ?? []), [PNG]],
    gemini: [({ parts }) => parts.flatMap((part) => part.inlineData ?? []), [inlineData]],
    ollama: [(lines) => lines.flatMap((line) => line.images ?? []), [PNG]],
  }

  test.each(pairs(REPLIES, FOUND))("goes from %s to %s, stream %s", async (from, to, stream) => {
    provider.reply = REPLIES[from]
    const [find, expected] = FOUND[to]
    expect(find(await ASK[to](`${from}/m`, stream))).toEqual(expected)
  })

  test("goes to a Bedrock client", async () => {
    provider.reply = REPLIES.gemini
    expect(await converse("gemini/m")).toEqual([
      { text: "Here." },
      { image: { format: "png", source: { bytes: PNG } } },
    ])
  })

  test("is named in the text and the losses where the protocol has no place for it", async () => {
    provider.reply = REPLIES["openai-responses"]
    const { body, losses } = await json("/v1/messages", {
      model: "openai-responses/m",
      messages,
      max_tokens: 99,
    })
    expect(body.content).toEqual([{ type: "text", text: expect.stringContaining("generated an image") }])
    expect(losses).toContainEqual({
      path: "reply.image_generation_call",
      action: "dropped",
      code: "native-block",
    })
  })
})

describe("a citation", () => {
  const page = { url: "https://example.com/z", title: "Zürich" }
  const [lead, cited] = ["😀 Grüezi. ", "It rains."]
  // The cited words begin after 10 code points, 11 UTF-16 units and 14 bytes.
  const span = { start_index: 10, end_index: 19 }
  const REPLIES = {
    gemini: sse(
      { candidates: [{ content: { parts: [{ text: lead }, { text: cited, thoughtSignature: "SEAL" }] } }] },
      {
        candidates: [
          {
            finishReason: "STOP",
            groundingMetadata: {
              groundingChunks: [{ web: { uri: page.url, title: page.title } }],
              groundingSupports: [
                { segment: { startIndex: 14, endIndex: 23, text: cited }, groundingChunkIndices: [0] },
              ],
            },
          },
        ],
      },
    ),
    "openai-chat": chatStream(
      { annotations: [{ type: "url_citation", url_citation: { ...page, ...span } }] },
      { content: lead + cited },
      { finish_reason: "stop" },
    ),
    "openai-responses": JSON.stringify({
      status: "completed",
      output: [
        {
          type: "message",
          content: [
            {
              type: "output_text",
              text: lead + cited,
              annotations: [{ type: "url_citation", ...page, ...span }],
            },
          ],
        },
      ],
    }),
    anthropic: JSON.stringify({
      type: "message",
      content: [
        { type: "text", text: lead },
        {
          type: "text",
          text: cited,
          citations: [{ type: "web_search_result_location", ...page, encrypted_index: "E" }],
        },
      ],
      stop_reason: "end_turn",
    }),
  }
  const words = (text, { start_index, end_index }) => [...text].slice(start_index, end_index).join("")
  /** Each gives the page, and the words that cite it. */
  const FOUND = {
    "openai-chat": ({ content, annotations: [{ url_citation: found }] }) => [
      found.url,
      found.title,
      words(content, found),
    ],
    "openai-responses"(output) {
      const [{ text, annotations }] = output.findLast(({ type }) => type === "message").content
      return [annotations[0].url, annotations[0].title, words(text, annotations[0])]
    },
    anthropic(content) {
      const [{ url, title }] = content.at(-1).citations
      return [url, title, content.at(-1).text.slice(-cited.length)]
    },
    gemini({ parts, groundingMetadata: { groundingChunks, groundingSupports } }) {
      const [{ segment, groundingChunkIndices }] = groundingSupports
      const { uri, title } = groundingChunks[groundingChunkIndices[0]].web
      const bytes = Buffer.from(parts.map(({ text }) => text).join(""))
      return [uri, title, bytes.subarray(segment.startIndex, segment.endIndex).toString()]
    },
  }

  test.each(pairs(REPLIES, FOUND))("goes from %s to %s, stream %s", async (from, to, stream) => {
    provider.reply = REPLIES[from]
    expect(FOUND[to](await ASK[to](`${from}/m`, stream))).toEqual([page.url, page.title, cited])
  })

  test("goes to a Bedrock client", async () => {
    provider.reply = REPLIES["openai-responses"]
    const citations = [{ title: page.title, location: { web: { url: page.url } } }]
    expect(await converse("openai-responses/m")).toEqual([
      { citationsContent: { content: [{ text: lead + cited }], citations } },
    ])
  })

  test("is listed once where Perplexity lists it twice, and is no loss", async () => {
    const choices = [{ delta: { content: cited }, finish_reason: "stop" }]
    provider.reply = sse({ choices, citations: [page.url], search_results: [page] })
    const { body, losses } = await json("/v1/responses", {
      model: "openai-chat/m",
      input: "Go",
      store: false,
    })
    expect(body.output[0].content[0].annotations).toEqual([
      { type: "url_citation", ...page, start_index: 9, end_index: 9 },
    ])
    expect(losses.filter(({ path }) => path.startsWith("reply"))).toEqual([])
  })

  test("of something other than a page is reported as lost", async () => {
    provider.reply = REPLIES.anthropic.replace(`"url":"${page.url}"`, '"document_index":0')
    const { body, losses } = await json("/v1/chat/completions", { model: "anthropic/m", messages })
    expect(body.choices[0].message.annotations).toBeUndefined()
    expect(losses).toContainEqual({ path: "reply.citations", action: "dropped", code: "unknown-field" })
  })

  test("that we wrote for an Anthropic client is not sent on to Anthropic", async () => {
    provider.reply = REPLIES["openai-chat"]
    const history = [
      ...messages,
      { role: "assistant", content: await ASK.anthropic("openai-chat/m") },
      ...messages,
    ]
    provider.reply = REPLIES.anthropic
    await anthropic(url).messages.create({ model: "anthropic/m", messages: history, max_tokens: 100 })
    expect(provider.last.text).toContain(cited)
    expect(provider.last.text).not.toContain("citations")
  })
})
