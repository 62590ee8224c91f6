import { setTimeout as sleep } from "node:timers/promises"
import { expect, test } from "vitest"
import { writeTurn } from "../clients/provider-turns.js"
import { filler, user } from "../support/engine.js"
import { chatAnswer, listen, scriptedProvider, TURNS } from "../support/provider.js"
import { serve } from "../support/server.js"
import { open, pageOf, providerToml } from "./browser.js"

// What the gateway does to a request on its own: repairs, prices, routes, searches and turns of keys.

const provider = await scriptedProvider()
const SEARCH_MS = 400
const failingSearch = await listen((_, response) =>
  sleep(SEARCH_MS).then(() => response.writeHead(503).end()),
)
const server = await serve(
  `${providerToml("cloud", provider, "retries = 0")}${providerToml("keyed", provider, 'api_key_env = ["A", "B"]')}
[providers.anthropic]\npreset = "anthropic"\nbase_url = "${provider.url}"\napi_key_env = "A"
[models.haiku]\nprovider = "anthropic"\nmodel = "claude-haiku-4-5"
[models.small]\nprovider = "cloud"\ncontext = 100\nroute = { long = "large" }\n[models.large]\nprovider = "cloud"
[search]\nengine = "searxng"\nbase_url = "${failingSearch}"`,
  { env: { A: "dummy-key-a1", B: "dummy-key-b2" } },
)
const ask = (model, more = {}) =>
  server.json("/v1/messages", { model, max_tokens: 50, messages: [user("Hi")], ...more })
const refuse = (response, status, message) =>
  response.writeHead(status).end(JSON.stringify({ error: { message } }))

test("a refusal that was repaired shows what was learnt, and the next request has only the loss", async () => {
  provider.reply = (response, { body }) =>
    "temperature" in body
      ? refuse(response, 400, "Unsupported parameter: 'temperature' is not supported with this model.")
      : response.end(chatAnswer())
  const { page, shows, showsAll } = await open(pageOf(server, await ask("large", { temperature: 0.5 })))
  await showsAll("[aria-label=Tries] li").toEqual([
    expect.stringMatching(/^400.*Unsupported parameter.*changed temperature and sent the request again/s),
    expect.stringMatching(/^200/),
  ])
  await shows("[aria-label='Repaired or learnt'] li").toMatch(
    /^learnt\s+temperature.*provider refused.*hour/s,
  )
  await shows("[aria-label=Losses] li").toMatch(/^dropped\s+temperature/)

  const next = await ask("large", { temperature: 0.5 })
  await page.goto(pageOf(server, next))
  await shows(".detail").toContain(next.headers.get("request-id"))
  await showsAll(".detail h3").toEqual(["Timeline", "Cache", "Losses", "Answer"])
})

test("a model's price comes from the catalogue, and is in its request, the list, the usage and its card", async () => {
  provider.reply = TURNS.anthropic
  const reply = await ask("haiku")
  // For a million tokens: $1 for the 20 that were read, $0.10 for the 10 cached, and $5 for the 20 written.
  expect(reply.headers.get("x-dragoman-cost")).toBe("0.000121")
  const { shows, follow } = await open(pageOf(server, reply))
  await shows(".facts").toMatch(/Cost\s+\$0\.00012$/)
  await shows(".list a").toContain("$0.00012")
  await follow("Usage")
  await shows("[aria-label='Usage by model']").toMatch(/haiku\t.*\t\$0\.00012\t/)
  await follow("Models")
  await shows(".models article").toMatch(/^haiku.*200,000.*\$1\.00 in, \$5\.00 out/s)
})

test("a request that a route sent to another model says why", async () => {
  provider.reply = chatAnswer()
  const { shows } = await open(pageOf(server, await ask("small", { messages: [user(filler(2000))] })))
  await shows(".detail h2").toContain("cloud/large")
  await shows(".notice").toMatch(/route of small.*too long/)
})

test("a web search has its own time in the timeline, and its failure is named", async () => {
  const turns = [{ calls: [["web_search", { query: "tides" }]] }, { text: "I could not look." }]
  provider.reply = (response) => response.end(writeTurn("openai-chat", turns.shift()))
  const reply = await ask("large", { tools: [{ type: "web_search_20250305", name: "web_search" }] })
  const { shows } = await open(pageOf(server, reply))
  await shows(".notice").toMatch(/web search failed.*HTTP 503/)
  await shows("[aria-label=Timeline]").toContain("Search the web")
  const { timeline } = (await server.json(`/inspector/requests/${reply.headers.get("request-id")}`)).body
  expect(timeline.find(({ phase }) => phase === "search").ms).toBeGreaterThan(SEARCH_MS - 10)
})

test("after a provider's key was refused, the next try is said to have had the next key", async () => {
  let tries = 0
  provider.reply = (response) => (tries++ ? response.end(chatAnswer()) : refuse(response, 401, "Revoked"))
  const { shows } = await open(pageOf(server, await ask("keyed/m")))
  await shows("[aria-label=Tries]").toMatch(/Revoked.*tried the next key.*200/s)
})
