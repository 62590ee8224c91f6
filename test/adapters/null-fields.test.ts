import { afterAll, describe, expect, test, vi } from "vitest"
import { isObject } from "../../adapters/util/json.js"
import { createApp } from "../../src/library.js"
import { writeTurn } from "../clients/provider-turns.js"
import { searchEngines, searchToml } from "../support/search.js"
import { FULL_REQUESTS } from "./full-requests.js"

// Many SDKs write null for an optional field that is not set. Every member of every request is tried in turn.
// That takes over a thousand requests, so the model answers in this process, with no socket.
const MODEL_URL = "http://model.invalid"
const ANSWER = writeTurn("openai-chat", { text: "A" })
const VECTORS = JSON.stringify({ data: [{ index: 0, embedding: [1], relevance_score: 1 }] })
const realFetch = fetch
let lastBody
vi.stubGlobal("fetch", async (url, init) => {
  if (!String(url).startsWith(MODEL_URL)) return realFetch(url, init)
  if (init.method !== "POST") return new Response("{}", { status: 404 })
  lastBody = JSON.parse(typeof init.body === "string" ? init.body : await new Response(init.body).text())
  return new Response(String(url).includes("completions") ? ANSWER : VECTORS)
})
afterAll(() => vi.unstubAllGlobals())
const app = createApp({
  config: `${searchToml(await searchEngines())}always = true
    [providers.p]\nprotocol = "openai-chat"\nbase_url = "${MODEL_URL}"\nretries = 0
    [models.m]\nprovider = "p"\naliases = ["*"]`,
  env: { SEARCH_KEY: "search-key" },
})

/** Members whose content is the user's own JSON, in which null is a value. */
const USERS_JSON = /^(args|arguments|json|response|.*[sS]chema|parameters)$/

/** The path of each member of a request, with a name that is the same for members that are parsed alike. */
function* members(value, path = [], name = "") {
  for (const [key, member] of Object.entries(value)) {
    const kind = `${name}.${Array.isArray(value) ? (member?.type ?? member?.role ?? "") : key}`
    if (isObject(value)) yield { path: [...path, key], name: kind }
    const isUsers = USERS_JSON.test(key) || (path.length > 0 ? key === "input" : key === "format")
    if (member && typeof member === "object" && !isUsers) yield* members(member, [...path, key], kind)
  }
}

const valueAt = (body, path) => path.reduce((at, key) => at[key], body)

function withMember(body, path, value) {
  const copy = structuredClone(body)
  valueAt(copy, path.slice(0, -1))[path.at(-1)] = value
  return copy
}

/** What the model gets, without nulls and the ids that are made up for it. It is `undefined` for a refusal. */
async function received(path, body) {
  const reply = await app.request(path, { method: "POST", body: JSON.stringify(body) })
  await reply.text()
  if (!reply.ok) return undefined
  const sent = JSON.stringify(lastBody, (key, value) =>
    /(^|_)id$/.test(key) ? undefined : (value ?? undefined),
  )
  return `${sent} ${reply.headers.get("x-dragoman-losses")}`
}

describe.each(Object.entries(FULL_REQUESTS))("at %s", (route, body) => {
  const all = [...members(body)]

  test("a field that may be absent may be null, and means the same", async () => {
    const different = []
    for (const [name, path] of new Map(all.map(({ name, path }) => [name, path]))) {
      const absent = await received(route, withMember(body, path, undefined))
      if (absent && absent !== (await received(route, withMember(body, path, null)))) different.push(name)
    }
    expect(different).toEqual([])
  })

  test("an object may have every other object's fields as nulls", async () => {
    const nulls = Object.fromEntries(all.map(({ path }) => [path.at(-1), null]))
    const objects = new Map(all.map(({ path }) => [path.slice(0, -1).join("."), path.slice(0, -1)]))
    const expected = await received(route, body)
    expect(expected).toBeDefined()
    const different = []
    for (const [name, path] of objects) {
      const filled = { ...nulls, ...valueAt(body, path) }
      if (expected !== (await received(route, path.length > 0 ? withMember(body, path, filled) : filled)))
        different.push(name)
    }
    expect(different).toEqual([])
  })
})
