import { expect, test } from "vitest"
import { scratchFolder } from "../support/processes.js"
import { providersToml, scriptedProvider } from "../support/provider.js"
import { PAGES, searchEngines, searchToml } from "../support/search.js"
import { serve } from "../support/server.js"
import { ASSISTANTS, userOf } from "./assistants.js"
import { writeTurn } from "./provider-turns.js"

const provider = await scriptedProvider()
const engines = await searchEngines()
const server = await serve(
  `${providersToml(provider.url)}[models.m]\nprovider = "openai-chat"\ncontext = 65536\n${searchToml(engines)}`,
  { env: { SEARCH_KEY: "search-key" } },
)

const query = { query: "high tide" }
const SEARCH = { calls: [["web_search", query]] }
const SUMMARY = { text: "It is early." }

/** The model's turns before its answer. Claude Code and Gemini CLI search in a request of their own. */
const TURNS = {
  claude: [
    { calls: [["ToolSearch", { query: "select:WebSearch" }]] },
    { calls: [["WebSearch", query]] },
    SEARCH,
    SUMMARY,
  ],
  gemini: [{ calls: [["google_web_search", query]] }, SEARCH, SUMMARY],
  // The second call shows that Codex's history, which then holds the search, replays.
  codex: [SEARCH, { calls: [["exec_command", { cmd: "true" }]] }],
}

test.each(Object.keys(TURNS))("%s searches the web through a model that has no search", async (client) => {
  const turns = [...TURNS[client], { text: "At 6:14." }]
  provider.requests.length = 0
  engines.queries.length = 0
  provider.reply = (response, { body }) =>
    response.end(writeTurn("openai-chat", body.tools ? turns.shift() : { text: "A background request" }))
  const args =
    client === "claude" ? ["-p", "Tide?", "--allowedTools", "WebSearch"] : ASSISTANTS[client].args("Tide?")

  const { code, stdout, output } = await userOf(client).launch(["--url", server.url], args, {
    cwd: scratchFolder(),
  })

  expect([code, stdout, engines.queries], output).toEqual([
    0,
    expect.stringContaining("At 6:14."),
    ["high tide"],
  ])
  const turnsSent = provider.requests.filter(({ body }) => body.tools)
  expect(turnsSent.some(({ text }) => text.includes(PAGES[0].text))).toBe(true)
  const results = turnsSent.at(-1).body.messages.filter(({ role }) => role === "tool")
  expect(JSON.stringify(results)).toContain(client === "codex" ? "Search again" : PAGES[0].url)
})
