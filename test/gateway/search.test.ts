import { beforeEach, describe, expect, test } from "vitest"
import { parseConfig } from "../../src/config/config.js"
import { writeTurn } from "../clients/provider-turns.js"
import { anthropic, collect, gemini, openai } from "../support/clients.js"
import { serveLibrary } from "../support/library-app.js"
import { PROTOCOLS, providersToml, scriptedProvider } from "../support/provider.js"
import { PAGES, searchEngines, searchToml } from "../support/search.js"

const provider = await scriptedProvider()
const engines = await searchEngines()
const ENV = { SEARCH_KEY: "search-key" }
const serve = (more) => serveLibrary(providersToml(provider.url) + more, ENV)
const server = await serve(`${searchToml(engines)}always = true\nmax_searches = 3`)

const URLS = PAGES.map(({ url }) => url)
const ANSWER = `Höhepunkt 🌊 at 6:14 (${URLS[0]}).`
const SEARCH = { calls: [["web_search", { query: "high tide" }]] }
const MODEL = "openai-chat/m"
const WEB_SEARCH = { type: "web_search_20250305", name: "web_search" }
const QUESTION = { role: "user", content: "When is high tide?" }

/** The model takes these turns, and then repeats the last. */
function script(protocol, ...turns) {
  provider.reply = (response) =>
    response.end(writeTurn(protocol, turns.length > 1 ? turns.shift() : turns[0]))
}

function askClaude(fields, { url } = server, stream = false) {
  const body = { model: MODEL, max_tokens: 2000, messages: [QUESTION], tools: [WEB_SEARCH], ...fields }
  const { messages } = anthropic(url)
  return stream ? messages.stream(body).finalMessage() : messages.create(body)
}

function askResponses(fields, { url } = server, stream = false) {
  const body = { model: MODEL, input: [QUESTION], tools: [{ type: "web_search" }], ...fields }
  const { responses } = openai(url)
  return stream ? responses.stream(body).finalResponse() : responses.create(body)
}

async function askGemini({ model = MODEL }, { url } = server, stream = false) {
  const body = { model, contents: QUESTION.content, config: { tools: [{ googleSearch: {} }] } }
  const { models } = gemini(url)
  const all = stream
    ? await collect(await models.generateContentStream(body))
    : [await models.generateContent(body)]
  return {
    text: all.map(({ text }) => text ?? "").join(""),
    grounding: all.at(-1).candidates[0].groundingMetadata,
  }
}

beforeEach(() => {
  provider.requests.length = 0
  engines.queries.length = 0
  engines.status = undefined
})

describe.each(PROTOCOLS.flatMap((protocol) => [true, false].map((stream) => [protocol, stream])))(
  "a model of %s searches, streamed: %s",
  (protocol, stream) => {
    const model = `${protocol}/m`
    beforeEach(() => script(protocol, SEARCH, { text: ANSWER }))

    function expectOneSearch() {
      expect(engines.queries).toEqual(["high tide"])
      expect(provider.requests.map(({ text }) => text.includes(PAGES[0].text))).toEqual([false, true])
      expect(provider.last.text).not.toMatch(/web_search_20250305|googleSearch|"type":"web_search"/)
    }

    test("for Messages", async () => {
      const { content, usage, stop_reason } = await askClaude({ model }, server, stream)
      expect(content).toMatchObject([
        { type: "server_tool_use", name: "web_search", input: { query: "high tide" } },
        { type: "web_search_tool_result", tool_use_id: content[0].id, content: URLS.map((url) => ({ url })) },
        { type: "text", text: ANSWER },
      ])
      expect([stop_reason, usage.server_tool_use.web_search_requests]).toEqual(["end_turn", 1])
      expectOneSearch()
    })

    test("for Responses", async () => {
      const { output } = await askResponses({ model }, server, stream)
      const action = { query: "high tide", sources: URLS.map((url) => ({ url })) }
      expect(output).toMatchObject([
        { type: "web_search_call", status: "completed", action },
        { type: "message" },
      ])
      const [{ url, start_index, end_index }] = output[1].content[0].annotations
      expect([url, [...ANSWER].slice(start_index, end_index).join("")]).toEqual([URLS[0], URLS[0]])
      expectOneSearch()
    })

    test("for Gemini", async () => {
      const { text, grounding } = await askGemini({ model }, server, stream)
      expect([text, grounding.groundingChunks.map(({ web }) => web.uri)]).toEqual([ANSWER, URLS])
      const [{ segment, groundingChunkIndices }] = grounding.groundingSupports
      expect([segment.endIndex, groundingChunkIndices]).toEqual([Buffer.byteLength(ANSWER) - 1, [0]])
      expectOneSearch()
    })
  },
)

describe("with a Chat model", () => {
  beforeEach(() => script("openai-chat", SEARCH, { text: ANSWER }))
  const roles = () => provider.last.body.messages.map(({ role }) => role)

  test.each(["brave", "tavily"])("%s is asked in its own way", async (engine) => {
    await askClaude({}, await serve(searchToml(engines, engine)))
    expect([engines.queries, provider.last.text]).toEqual([
      ["high tide"],
      expect.stringContaining(PAGES[1].text),
    ])
  })

  test("Responses streams a search's events", async () => {
    const body = { model: MODEL, input: "Tide?", tools: [{ type: "web_search" }], stream: true }
    const events = await collect(await openai(server.url).responses.create(body))
    expect(events.flatMap(({ type }) => /web_search_call\.(\w+)/.exec(type)?.[1] ?? [])).toEqual([
      "in_progress",
      "searching",
      "completed",
    ])
  })

  test("a history replays as the calls and results that the model had seen", async () => {
    const { content } = await askClaude({})
    const seen = provider.last.body.messages[2].content
    await askClaude({
      messages: [QUESTION, { role: "assistant", content }, { role: "user", content: "And?" }],
    })
    expect(roles()).toEqual(["user", "assistant", "tool", "assistant", "user"])
    expect(provider.last.body.messages[2].content).toBe(seen)

    script("openai-chat", SEARCH, { text: ANSWER })
    const { id } = await askResponses({})
    await askResponses({ previous_response_id: id, input: "And?" })
    expect(roles()).toEqual(["user", "assistant", "tool", "assistant", "user"])
    expect(provider.last.body.messages[2].content).toContain(URLS[0])
  })

  test("a provider with its own search gets the tool, and our earlier searches as plain calls", async () => {
    const { content } = await askClaude({})
    script("anthropic", { text: "Later." })
    const messages = [QUESTION, { role: "assistant", content }, { role: "user", content: "And?" }]
    await askClaude({ model: "anthropic/m", messages }, await serve(searchToml(engines)))
    expect(provider.last.body.tools).toEqual([WEB_SEARCH])
    expect(provider.last.text).not.toContain("encrypted_content")
    expect(provider.last.text).toContain(PAGES[0].text)
  })

  test("a turn that also calls the client's tool ends there, and goes on with both results", async () => {
    script("openai-chat", { calls: [...SEARCH.calls, ["clock", {}]] }, { text: ANSWER })
    const tools = [WEB_SEARCH, { name: "clock", input_schema: { type: "object" } }]
    const { content, stop_reason } = await askClaude({ tools })
    expect([stop_reason, provider.requests.length]).toEqual(["tool_use", 1])
    const result = { type: "tool_result", tool_use_id: content[0].id, content: "noon" }
    await askClaude({
      tools,
      messages: [QUESTION, { role: "assistant", content }, { role: "user", content: [result] }],
    })
    expect(roles()).toEqual(["user", "assistant", "tool", "tool"])
  })

  test.each([
    [undefined, 3],
    [1, 1],
  ])("a model that never stops searching is stopped: max_uses %s", async (max_uses, searches) => {
    script("openai-chat", SEARCH)
    const { stop_reason } = await askClaude({ tools: [{ ...WEB_SEARCH, max_uses }] })
    expect([stop_reason, engines.queries.length, provider.requests.length]).toEqual([
      "end_turn",
      searches,
      searches + 1,
    ])
    expect(provider.last.body.tool_choice).toBe("none")
  })

  test("a forced search runs though the model answers from memory, and its text holds the excerpts", async () => {
    script("openai-chat", { text: "I recall 9:00." }, { text: ANSWER })
    const { content } = await askClaude({
      messages: [{ role: "user", content: "Perform a web search for the query: tide & moon" }],
      tool_choice: { type: "tool", name: "web_search" },
    })
    const text = content.map((block) => block.text).join("")
    expect([engines.queries, text.includes("recall"), text.includes(PAGES[0].text)]).toEqual([
      ["tide & moon"],
      false,
      true,
    ])
  })

  test.each([
    [{ allowed_domains: ["sea.example"] }, "high tide site:sea.example", [URLS[0]]],
    [{ blocked_domains: ["sea.example"] }, "high tide -site:sea.example", [URLS[1]]],
    [{ allowed_domains: ["a.example"] }, "high tide site:a.example", []],
  ])("%j holds where the engine ignores it", async (lists, query, urls) => {
    const { content } = await askClaude({ tools: [{ ...WEB_SEARCH, ...lists }] })
    expect([engines.queries, content[1].content.map(({ url }) => url)]).toEqual([[query], urls])
  })

  test.each([
    [403, "unavailable", "search.formats"],
    [429, "too_many_requests", "HTTP 429"],
    [302, "unavailable", "HTTP 302"],
  ])(
    "an engine's %i is a failed search, for the client, the model and the log",
    async (status, code, reason) => {
      engines.status = status
      const { content } = await askClaude({})
      expect([content[1].content.error_code, engines.queries.length]).toEqual([code, 1])
      expect(provider.last.text).toContain(reason)
      expect(server.log.at(-1)).toMatchObject({ searches: 1, search_error: expect.stringContaining(reason) })
    },
  )

  test("without [search], a request for a search is refused, and no model answers from memory", async () => {
    const bare = await serve("")
    for (const ask of [
      () => askClaude({ tool_choice: { type: "tool", name: "web_search" } }, bare, true),
      () => askResponses({}, bare),
      () => askGemini({}, bare),
    ])
      await expect(ask()).rejects.toMatchObject({
        status: 400,
        message: expect.stringMatching(/tools\[0\].*\[search\]/),
      })
    expect(provider.requests).toEqual([])
  })
})

test.each([
  ['engine = "searxng"', "search.base_url: is required for searxng"],
  ['engine = "brave"', "BRAVE_API_KEY is not set"],
])("[search] with only %s is refused", (table, message) => {
  expect(() => parseConfig(`[search]\n${table}`, "file", {})).toThrow(message)
})
