import { afterEach, expect, test, vi } from "vitest"
import { createApp } from "../../src/library.js"
import { chatAnswer, listen } from "../support/provider.js"

const env = { A: "secret-key-a", B: "secret-key-b", C: "secret-key-c" }
/** The status that the provider answers to each key, where that is not 200. */
let refusals = {}
let keysSeen = []
const url = await listen((request, response) => {
  const key = request.headers.authorization.replace("Bearer ", "")
  keysSeen.push(key)
  const { status, message = `Refused: ${key}`, headers } = refusals[key] ?? {}
  request.resume()
  if (status) response.writeHead(status, headers).end(JSON.stringify({ error: { message } }))
  else response.end(chatAnswer())
})
afterEach(() => vi.useRealTimers())

function gateway(extra = "") {
  refusals = {}
  const config = `[providers.p]\nprotocol = "openai-chat"\nbase_url = "${url}"\napi_key_env = ["A", "B", "C"]\nretries = 0\n${extra}`
  const app = createApp({ config, env })
  return async (opening, later = [], headers = {}) => {
    keysSeen = []
    const messages = [opening, ...later].map((content, at) => ({
      role: at % 2 ? "assistant" : "user",
      content,
    }))
    const body = JSON.stringify({ model: "p/m", messages })
    const reply = await app.request("/v1/chat/completions", { method: "POST", body, headers })
    return { status: reply.status, text: await reply.text(), keys: keysSeen }
  }
}

test("conversations share out the keys, and each stays on its own, in every process", async () => {
  const [ask, askReplica] = [gateway(), gateway()]
  const counts = {}
  for (let at = 0; at < 30; at++) {
    const [key] = (await ask(`Task ${at}`)).keys
    counts[key] = (counts[key] ?? 0) + 1
    expect((await askReplica(`Task ${at}`, ["Done", "More"])).keys).toEqual([key])
  }
  for (const key of Object.values(env)) expect(counts[key]).toBeGreaterThan(4)
})

test.each([
  [{ status: 401 }, 300],
  [{ status: 402 }, 300],
  [{ status: 429 }, 30],
  [{ status: 429, headers: { "retry-after": "90" } }, 90],
  [{ status: 400, message: "API key not valid. Please pass a valid API key." }, 300],
])("a key that answers %j rests for %i s, and the request goes to the next", async (refusal, seconds) => {
  vi.useFakeTimers({ toFake: ["Date"] })
  const ask = gateway()
  const [first] = (await ask("Hi")).keys
  refusals[first] = refusal
  const { status, keys } = await ask("Hi")
  expect([status, keys.length, keys[0]]).toEqual([200, 2, first])
  refusals = {}
  vi.advanceTimersByTime(seconds * 1000 - 1)
  expect((await ask("Hi")).keys).toEqual([keys[1]])
  vi.advanceTimersByTime(1)
  expect((await ask("Hi")).keys).toEqual([first])
})

test("when every key is refused the client gets the error without a key in it, and later requests try one", async () => {
  const ask = gateway()
  for (const key of Object.values(env)) refusals[key] = { status: 401 }
  const { status, text, keys } = await ask("Hi")
  expect([status, keys.toSorted()]).toEqual([401, Object.values(env)])
  expect(text).toContain("Refused: [key]")
  expect((await ask("Hi")).keys).toHaveLength(1)
  refusals = {}
  expect((await ask("Hi")).status).toBe(200)
})

test.each([400, 500])("a %i is not the key's fault", async (status) => {
  const ask = gateway()
  for (const key of Object.values(env)) refusals[key] = { status }
  const { keys } = await ask("Hi")
  expect(keys).toHaveLength(1)
  expect((await ask("Hi")).keys).toEqual(keys)
})

test("a client's own key is never replaced by one of the list", async () => {
  const ask = gateway("pass_key = true")
  refusals.theirs = { status: 401 }
  expect(await ask("Hi", [], { authorization: "Bearer theirs" })).toMatchObject({
    status: 401,
    keys: ["theirs"],
  })
})

test.each([
  ["[]", "must name at least one variable"],
  ['["A", "MISSING"]', "MISSING is not set"],
  ['["A", "sk-pasted"]', "not the key itself"],
])("api_key_env = %s is refused", (list, words) => {
  expect(() => createApp({ config: `[providers.p]\npreset = "openai"\napi_key_env = ${list}`, env })).toThrow(
    words,
  )
})
