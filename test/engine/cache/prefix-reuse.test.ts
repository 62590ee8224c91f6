import { cpSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { beforeAll, describe, expect, test, vi } from "vitest"
import { childIds, filler, greedy, modelsToml, random, system, user } from "../../support/engine.js"
import { familyOf, scratchFolder } from "../../support/processes.js"
import { run, serve } from "../../support/server.js"

// Longer than the sliding window plus one batch, so that rewinding such a model needs a checkpoint.
const RULES = system(filler(1200, "rule"))
const SYSTEM_TOKENS = 1200 + "system\n\n".length + 2
const ASSISTANT = { role: "assistant", content: "Not what the model wrote" }
const opening = (question) => [RULES, user(filler(900, question))]

function filesOf(home, ending = ".state") {
  const folder = join(home, "cache")
  return readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name))
}

/** Asks from the cache, then afresh under another salt, and expects the same answer. Returns how much was cached. */
async function verifiedCachedTokens(server, messages, more = {}) {
  const warm = await greedy(server, { messages, ...more })
  const cold = await greedy(server, {
    messages,
    ...more,
    cache_prompt: false,
    cache_salt: "check",
    id_slot: 3,
  })
  expect(cold.cached).toBe(0)
  expect(warm.trace).toEqual(
    cold.trace.map(({ bytes, logprob }) => ({ bytes, logprob: expect.closeTo(logprob, 1) })),
  )
  return warm.cached
}

describe.each([
  ["plain", "llama"],
  ["sliding-window", "gemma3"],
  ["hybrid", "lfm2"],
])("a %s model", async (_, architecture) => {
  const toml = `[server]\nmax_loaded = 1\n${modelsToml({ main: await random({ architecture }), other: await random() })}`
  // Starting a model takes longer than any of these tests. They share one, and each has a salt of its own.
  let server
  beforeAll(async () => {
    server = await serve(toml)
  })
  const SECOND_TURN = [...opening("a"), ASSISTANT, user("More")]
  const historyLength = ({ prompt }) => prompt - "_assistant\n".length

  test("still reuses a conversation after the idle engine has saved it", async () => {
    const first = await greedy(server, { messages: opening("a") })
    await expect.poll(() => filesOf(server.home, ".json").length, { timeout: 30_000 }).toBe(2)
    expect(await verifiedCachedTokens(server, SECOND_TURN)).toBeGreaterThanOrEqual(historyLength(first))
  })

  test("evaluates only the new tokens of a second turn, and of a new conversation", async () => {
    const own = { cache_salt: "turns" }
    const first = await greedy(server, { messages: opening("a"), max_tokens: 800, ...own })
    expect(first.cached).toBe(0)
    expect(await verifiedCachedTokens(server, SECOND_TURN, own)).toBeGreaterThanOrEqual(historyLength(first))
    expect(await verifiedCachedTokens(server, opening("b"), own)).toBeGreaterThanOrEqual(SYSTEM_TOKENS)
    // The new conversation took a copy, so the old one is still there.
    const third = [...SECOND_TURN, ASSISTANT, user("Yet more")]
    expect(await verifiedCachedTokens(server, third, own)).toBeGreaterThan(first.prompt)
  })

  test("computes a new prefix once for sub-agents that start together", async () => {
    const prompts = ["w", "x", "y"].map((task) => [RULES, user(`${filler(900, "shared")} ${task}`)])
    const answers = await Promise.all(
      prompts.map((messages) => greedy(server, { messages, cache_salt: "agents" })),
    )
    expect(answers.filter(({ cached }) => cached >= SYSTEM_TOKENS)).toHaveLength(2)
    for (const [n, messages] of prompts.entries()) {
      expect(answers[n].text).toBe((await greedy(server, { messages, cache_prompt: false })).text)
    }
  })

  test("starts warm after a restart, and after a swap to another model and back", async () => {
    const own = { cache_salt: "restart" }
    const first = await greedy(server, { messages: opening("a"), ...own })
    await server.program.stop()
    server = await serve(toml, { home: server.home })
    expect(await verifiedCachedTokens(server, opening("b"), own)).toBeGreaterThanOrEqual(SYSTEM_TOKENS)
    // An idle server starts the process for the next swap.
    const newcomers = () =>
      familyOf(server.program.child.pid)
        .slice(1)
        .filter((id) => !familyOf(childIds(server)[0]).includes(id))
    await expect.poll(newcomers, { timeout: 10_000 }).toHaveLength(1)
    const [spare] = newcomers()
    await greedy(server, { model: "other", messages: [user("Hi")] })
    expect(server.program.output).toContain("Unloaded main")
    await expect.poll(() => childIds(server)[1]).toBe(spare)
    expect(await verifiedCachedTokens(server, SECOND_TURN, own)).toBeGreaterThanOrEqual(historyLength(first))
  })
})

const toml = modelsToml({ main: await random() })
const sharedServer = await serve(toml)

test("a prefix is reused up to where it changes, and the log says in which message that was", async () => {
  const turns = (word) => [RULES, user("First"), ASSISTANT, user(`${filler(300)} ${word} ${filler(300)}`)]
  const { prompt } = await greedy(sharedServer, { messages: turns("old") })
  const cached = await verifiedCachedTokens(sharedServer, turns("new"))
  expect(cached).toBe(prompt - 304 - "_\n_assistant\n".length)
  await expect.poll(() => sharedServer.log()[1]?.cache_miss).toEqual({ token: cached, path: "messages[3]" })
})

describe("a hybrid model reuses a conversation whose requests end in a passing note", async () => {
  const server = await serve(modelsToml({ main: await random({ architecture: "lfm2" }) }))
  /** For each turn after the first: how many tokens of the turn before, without its note, it read again. */
  async function readAgain(salt, withNote) {
    const [history, counts] = [opening("a"), []]
    let before
    for (const turn of [1, 2, 3]) {
      const messages = withNote(history, `This is turn ${turn} of 100`)
      const cached = await verifiedCachedTokens(server, messages, { cache_salt: salt })
      if (before) counts.push(before - cached)
      before = JSON.stringify(history.map(({ content }) => content)).length
      history.push(ASSISTANT, user(filler(200, `result${turn}`)))
    }
    return counts
  }

  test("in a message of its own, from the second turn", async () => {
    const counts = await readAgain("own", (history, note) => [...history, user(note)])
    expect(Math.max(...counts)).toBeLessThan(20)
  })

  test("inside the last message, once it has seen that happen", async () => {
    const [second, third] = await readAgain("inside", (history, note) => [
      ...history.slice(0, -1),
      user(`${history.at(-1).content} ${note}`),
    ])
    expect(second).toBeGreaterThan(800)
    expect(third).toBeLessThan(20)
  })
})

test("Claude Code's changing billing line does not cause a cache miss", async () => {
  const ask = async (line) =>
    (
      await sharedServer.json("/v1/messages", {
        max_tokens: 1,
        system: [line, filler(1200, "claude")].map((text) => ({ type: "text", text })),
        messages: [user("Hi")],
      })
    ).body.usage
  await ask("x-anthropic-billing-header: cch=1")
  expect((await ask("x-anthropic-billing-header: cch=2")).input_tokens).toBe(1)
})

test("nothing is shared between keys or between salts, live or on disk", async () => {
  const env = { ONE: "first-key", TWO: "second-key" }
  const server = await serve(
    `${toml}[[keys]]\nname = "one"\nkey_env = "ONE"\n[[keys]]\nname = "two"\nkey_env = "TWO"`,
    { env },
  )
  const cached = async (key, cache_salt) =>
    (await greedy(server, { messages: opening("a"), cache_salt }, { authorization: `Bearer ${key}` })).cached
  expect([await cached(env.ONE), await cached(env.TWO), await cached(env.ONE, "salt")]).toEqual([0, 0, 0])
  expect(await cached(env.ONE)).toBeGreaterThan(2000)
})

test("small side requests leave a long conversation in its sequence", async () => {
  const server = await serve(`[cache]\ndisk = false\n${toml}parallel = 2`)
  const { prompt } = await greedy(server, { messages: opening("a") })
  for (const title of ["one", "two", "three"])
    await greedy(server, { messages: [system("Write a title"), user(title)] })
  expect((await greedy(server, { messages: opening("a") })).cached).toBe(prompt - 1)
  await server.program.stop()
  expect(readdirSync(server.home)).not.toContain("cache")
})

test("with one sequence, an evicted conversation comes back from disk", async () => {
  const server = await serve(`${toml}parallel = 1`)
  const { prompt } = await greedy(server, { messages: opening("a") })
  await greedy(server, { messages: [user("Write a title")] })
  expect((await greedy(server, { messages: opening("a") })).cached).toBe(prompt - 1)
})

test("id_slot chooses the sequence, and n_cache_reuse moves what follows a deletion", async () => {
  const server = await serve(`[cache]\ndisk = false\n${toml}`)
  const [head, gone, tail] = ["head", "gone", "tail"].map((seed) => filler(400, seed))
  const cached = async (content, more) =>
    (await greedy(server, { messages: [user(content)], ...more })).cached
  await cached(head + gone + tail, { id_slot: 2 })
  // With no disk, the other sequence is forked in memory.
  expect(await cached(head + gone + tail, { id_slot: 1 })).toBeGreaterThan(1200)
  // What the two share cannot be moved, until one of them lets go of it.
  expect(await cached(head + tail, { id_slot: 1, n_cache_reuse: 64 })).toBeLessThan(410)
  await cached("Something else", { id_slot: 1 })
  expect(await cached(head + tail, { id_slot: 2, n_cache_reuse: 64 })).toBeGreaterThan(800)
  // A shifted state is only approximate, so a request that did not ask for one is not given it.
  expect(await cached(head + tail, { id_slot: 2 })).toBeLessThan(410)
})

describe("the cache's files", () => {
  let original
  beforeAll(async () => {
    original = await serve(toml)
    await greedy(original, { messages: opening("a") })
    await original.program.stop()
  })

  /** A copy of a home whose cache holds one conversation. */
  function copyOfWarmHome() {
    const home = scratchFolder()
    cpSync(original.home, home, { recursive: true })
    return home
  }

  test("that were written before a kill -9 are used", async () => {
    const before = await serve(toml)
    await greedy(before, { messages: opening("a") })
    await expect.poll(() => filesOf(before.home, ".json")).not.toEqual([])
    await before.program.stop("SIGKILL")
    expect(
      (await greedy(await serve(toml, { home: before.home }), { messages: opening("b") })).cached,
    ).toBeGreaterThanOrEqual(SYSTEM_TOKENS)
  })

  test.each([
    ["cut short", (bytes) => bytes.subarray(0, 9000)],
    ["changed in the middle", (bytes) => bytes.fill(7, 50_000, 50_100)],
  ])("that are %s are a miss", async (_, damage) => {
    const home = copyOfWarmHome()
    for (const path of filesOf(home)) writeFileSync(path, damage(readFileSync(path)))
    expect(await verifiedCachedTokens(await serve(toml, { home }), opening("a"))).toBe(0)
  })

  test("that were saved with another sequence count are used", async () => {
    const server = await serve(`${toml}parallel = 2`, { home: copyOfWarmHome() })
    const cached = await verifiedCachedTokens(server, opening("a"))
    expect(cached).toBeGreaterThan(SYSTEM_TOKENS)
  })

  test("can be read by this user alone, can be shown and cleared, and expire", async () => {
    const { home } = original
    expect(filesOf(home, "").map((path) => statSync(path).mode & 0o077)).toEqual(
      filesOf(home, "").map(() => 0),
    )
    expect((await run(["cache"], { home })).output).toMatch(/2 prefixes .* random-/)
    const lastMonth = new Date(Date.now() - 30 * 86_400_000)
    utimesSync(filesOf(home)[0], lastMonth, lastMonth)
    await serve(toml, { home })
    expect(filesOf(home)).toHaveLength(1)
    expect((await run(["cache", "clear"], { home })).output).toContain("Cleared 1 prefixes")
    expect(readdirSync(home)).not.toContain("cache")
  })

  test("stay within their size, the least recently used going first", async () => {
    const server = await serve(`[cache]\nmax_gb = 0.0015\n${toml}`)
    const ask = (seed) =>
      greedy(server, { messages: [system(filler(1200, seed)), user("Hi")], cache_prompt: true })
    for (const seed of ["x", "y", "z"]) await ask(seed)
    // A state's index is written, and older files are removed, in the background.
    await vi.waitFor(
      () => {
        const held = filesOf(server.home, ".json").map((path) =>
          String.fromCharCode(JSON.parse(readFileSync(path, "utf8")).tokens[8]),
        )
        expect(held).not.toContain("x")
        expect(held).toContain("z")
        expect(filesOf(server.home).reduce((sum, path) => sum + statSync(path).size, 0)).toBeLessThanOrEqual(
          1.5e6,
        )
      },
      { timeout: 10_000 },
    )
  })
})
