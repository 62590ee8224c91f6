import { describe, expect, test } from "vitest"
import { chatAnswer, listen, scriptedProvider } from "../support/provider.js"
import { serve } from "../support/server.js"

// What a server has learnt about a provider outlives a reload, for as long as that provider's settings do.

const provider = await scriptedProvider()
provider.models = { data: [{ id: "listed" }] }
/** Requests to a pool's broken member. Its health probes are left out. */
const atBroken = []
const broken = await listen((request, response) => {
  if (request.method === "POST") atBroken.push(request)
  response.writeHead(500).end()
})
provider.reply = (response, { body, text, headers }) => {
  const refuse = (status, error) => response.writeHead(status).end(JSON.stringify({ error }))
  if (headers.authorization === "Bearer spent-key") return refuse(401, { message: "Bad key" })
  if (body.seed) return refuse(400, { message: "Unsupported parameter: 'seed' is not supported." })
  if (body.model === "small" && text.length > 3000)
    return refuse(400, { code: "context_length_exceeded", message: "Too long" })
  return response.end(chatAnswer())
}

function configuration(unrelated, own) {
  const table = (name, more = "", urls = [provider.url]) =>
    `[providers.${name}]\nprotocol = "openai-chat"\nbase_url = ${JSON.stringify(urls.map((url) => `${url}/v1`))}
retries = 0\nheaders = { x-edit = "${own}" }\n${more}\n`
  return [
    table("plain", "list_models = true"),
    table("keyed", 'api_key_env = ["SPENT", "GOOD"]'),
    table("pool", "", [broken, provider.url]),
    '[models.small]\nprovider = "plain"\nroute = { long = "large" }\n[models.large]\nprovider = "plain"\n',
    `[models.edit${unrelated}]\nprovider = "plain"\n[limits]\ntools = ${100 + unrelated}\n`,
  ].join("")
}

const server = await serve(configuration(0, 0), { env: { SPENT: "spent-key", GOOD: "good-key" } })
const user = (content) => ({ role: "user", content })

async function ask(model, messages, more = {}) {
  expect((await server.json("/v1/chat/completions", { model, messages, ...more })).status).toBe(200)
}

/** Enough conversations that some begin at each key and each member. */
async function askMany(model) {
  for (let at = 0; at < 32; at++) await ask(model, [user(`Task ${at}`)])
}

const longTalk = [user("word ".repeat(700))]
function continueLongTalk() {
  longTalk.push({ role: "assistant", content: "Hello" }, user("More"))
  return ask("small", longTalk)
}

const sent = (isLearning) => provider.requests.some(isLearning)

/** Each case is some work, and a check for the requests that it needs only while the server knows nothing. */
const CASES = {
  "a refused parameter": [
    () => ask("plain/m", [user("Hi")], { seed: 1 }),
    () => sent(({ body }) => body.seed),
  ],
  "a list of models": [() => server.json("/v1/models"), () => provider.questions.length > 0],
  "a key's cool-down": [
    () => askMany("keyed/m"),
    () => sent(({ headers }) => headers.authorization.includes("spent")),
  ],
  "a member's health": [() => askMany("pool/m"), () => atBroken.length > 0],
  "a conversation's route": [continueLongTalk, () => sent(({ body }) => body.model === "small")],
}

async function learnsAnew() {
  const learnt = []
  for (const [name, [work, hadToLearn]] of Object.entries(CASES)) {
    provider.requests.length = provider.questions.length = atBroken.length = 0
    await work()
    if (hadToLearn()) learnt.push(name)
  }
  return learnt
}

describe("what a server has learnt about its providers", () => {
  test("is learnt once", async () => {
    expect(await learnsAnew()).toEqual(Object.keys(CASES))
    expect(await learnsAnew()).toEqual([])
  })

  test("outlives an edit to something else", async () => {
    expect(await server.edit(configuration(1, 0))).toMatch(/^Applied/)
    expect(await learnsAnew()).toEqual([])
  })

  test("outlives a change to their settings that is refused", async () => {
    expect(await server.edit(`${configuration(1, 1)}[server]\ndefault_model = "none"`)).toMatch(/refused/)
    expect(await server.edit(configuration(2, 0))).toMatch(/^Applied/)
    expect(await learnsAnew()).toEqual([])
  })

  test("is dropped when their settings change", async () => {
    expect(await server.edit(configuration(2, 1))).toMatch(/^Applied/)
    expect(await learnsAnew()).toEqual(Object.keys(CASES))
  })
})
