import { expect, onTestFinished, test } from "vitest"
import { writeTurn } from "../clients/provider-turns.js"
import { anthropic } from "../support/clients.js"
import { providersToml, scriptedProvider } from "../support/provider.js"
import { PAGES, searchEngines, searchToml } from "../support/search.js"
import { startBareWorker } from "../support/worker.js"
import { KEY, keyTable } from "./setup.js"

test("the Worker routes a request, pins its settings and searches for it", async () => {
  const [provider, engines] = [await scriptedProvider(), await searchEngines()]
  const turns = [{ calls: [["web_search", { query: "tide" }]] }, { text: "At 6:14." }]
  provider.reply = (response) => response.end(writeTurn("openai-chat", turns.shift()))
  const models = `[models.small]\nprovider = "openai-chat"\ncontext = 100\nroute = { long = "large" }
    [models.large]\nprovider = "openai-chat"\noverrides = { temperature = 0.5 }\n`
  const worker = await startBareWorker({
    DRAGOMAN_CONFIG: providersToml(provider.url) + models + searchToml(engines) + keyTable("me"),
    KEY_me: KEY,
    SEARCH_KEY: "search-key",
  })
  onTestFinished(worker.stop)

  const { content } = await anthropic(worker.url, { apiKey: KEY }).messages.create({
    model: "small",
    max_tokens: 100,
    messages: [{ role: "user", content: "When is high tide? ".repeat(100) }],
    tools: [{ type: "web_search_20250305", name: "web_search" }],
  })

  expect(content[1].content.map(({ url }) => url)).toEqual(PAGES.map(({ url }) => url))
  expect(provider.last.body).toMatchObject({ model: "large", temperature: 0.5 })
})
