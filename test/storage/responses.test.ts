import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { DatabaseSync } from "@photostructure/sqlite"
import fc from "fast-check"
import { afterEach, describe, expect, test, vi } from "vitest"
import { itemsOf, openTurn } from "../../adapters/histories/turns.js"
import { FileStore } from "../../src/storage/files/file-store.js"
import { keepTurn } from "../../src/storage/keep-turn.js"
import { MemoryStore } from "../../src/storage/memory-store.js"
import { StoredTurns } from "../../src/storage/turns.js"
import { scratchFolder } from "../support/processes.js"

// test/edge has the same behaviour on the Worker's Durable Object.

const ROOMY = { lifetimeMs: 3_600_000, maxBytes: 1e9 }

afterEach(() => vi.useRealTimers())

async function inFile(retention, home = scratchFolder()) {
  const store = await FileStore.open(home, expect.unreachable)
  await store.retain(retention)
  return store
}

function rowsIn(home) {
  using database = new DatabaseSync(join(home, "dragoman.db"))
  return database.prepare("SELECT name, parent, written_ms, bytes FROM dragoman_records").all()
}

const item = (mark) => ({ content: mark.padEnd(4000, ".") })

/** One caller's responses, each read as its reply and all the items up to its own. */
class StoredResponses {
  turns: StoredTurns

  constructor(records, caller) {
    this.turns = new StoredTurns(records, caller)
  }

  async get(id) {
    const history = await this.turns.history("response", id)
    return history && { input: itemsOf(history.turns), response: history.reply }
  }

  delete(id) {
    return this.turns.delete(id)
  }
}

/** Stores a response that continues `previous`, and returns what reading it should give. */
async function respond({ turns }, id, previous, input = [item(id)], response = { id }) {
  const history = previous && { turns: [{ id: previous.response.id, input: previous.input, output: [] }] }
  const turn = openTurn({ kind: "response", id, input }, history)
  const failure = await keepTurn({ turns }, turn, { response, output: [] }, history)
  if (failure) throw new Error(failure)
  return { input: [...(previous?.input ?? []), ...input], response }
}

describe.each([
  ["a file", async (retention) => (await inFile(retention)).records],
  ["memory", (retention) => new MemoryStore(retention).records],
])("responses in %s", (_, open) => {
  test("come back whole from a chain that would not fit if each held its history", async () => {
    const responses = new StoredResponses(await open({ ...ROOMY, maxBytes: 200_000 }), "me")
    const chain = []
    for (let turn = 0; turn < 40; turn++) chain.push(await respond(responses, `r${turn}`, chain.at(-1)))
    const branch = await respond(responses, "branch", chain[3])
    for (const record of [chain[0], chain[20], chain[39], branch])
      expect(await responses.get(record.response.id)).toEqual(record)
  })

  test("outlive the deletion of the responses that they continue, and can continue one that is gone", async () => {
    const responses = new StoredResponses(await open(ROOMY), "me")
    const first = await respond(responses, "a")
    const second = await respond(responses, "b", first)
    await responses.delete("a")
    expect([await responses.get("a"), await responses.get("b")]).toEqual([undefined, second])
    await responses.delete("b")
    const third = await respond(responses, "c", second)
    expect(await responses.get("c")).toEqual(third)
  })

  test("of several rows come back whole, and later turns read none of their replies", async () => {
    const records = await open(ROOMY)
    const responses = new StoredResponses(records, "me")
    const long = (id) => [[{ content: "é".repeat(700_001) }], { id, tools: "ü".repeat(1_100_000) }]
    const first = await respond(responses, "a", undefined, ...long("a"))
    const second = await respond(responses, "b", first, ...long("b"))
    expect([await responses.get("a"), await responses.get("b")]).toEqual([first, second])
    const texts = await records.read(JSON.stringify(["me", "b"]))
    expect(texts.map((text) => text.includes("ü"))).toEqual([true, false])
    const found = await responses.turns.find(["a", "b", "none"])
    expect(found.map(({ input }) => input)).toEqual([first.input, first.input])
    expect(await responses.turns.outputs(["a", "none"])).toEqual([])
    const listed = await responses.turns.list({ limit: 5 })
    expect(listed.map(({ bytes }) => Math.round(bytes / 1e5))).toEqual([36, 36])
  })

  test("give their outputs without their long inputs", async () => {
    const records = await open(ROOMY)
    const turns = new StoredTurns(records, "me")
    const inputs = { short: "x", long: "x".repeat(1_500_000) }
    for (const [id, text] of Object.entries(inputs))
      await turns.put("response", { id, input: [text] }, { response: {}, output: [`${id}\n`] })
    expect(await turns.outputs(["short"])).toEqual([{ id: "short", output: ["short\n"] }])
    expect(await turns.outputs(["long"])).toEqual([{ id: "long", output: ["long\n"] }])
    const [read] = await records.readHeads([JSON.stringify(["me", "long"])], { whole: false })
    expect(read.length).toBeLessThan(100)
  })

  test("continue a chain in the formats of earlier releases", async () => {
    const records = await open(ROOMY)
    const key = (id) => JSON.stringify(["me", id])
    const first = { version: 1, input: ["q1"], response: { id: "a", output: ["a1"] } }
    const second = { version: 2, start: 1, input: ["a1", "q2"], response: { id: "b", output: ["a2"] } }
    await records.write(key("a"), JSON.stringify(first), "me")
    await records.write(key("b"), JSON.stringify(second), "me", key("a"))
    const responses = new StoredResponses(records, "me")
    await respond(responses, "c", await responses.get("b"), ["q3"])
    expect((await responses.get("c")).input).toEqual(["q1", "a1", "q2", "a2", "q3"])
    expect(await responses.turns.history("thread", "c")).toBeUndefined()
  })

  test("make room by dropping the oldest conversations, and refuse one that could never fit", async () => {
    const responses = new StoredResponses(await open({ ...ROOMY, maxBytes: 15_000 }), "me")
    const first = await respond(responses, "first")
    for (const [id, previous] of [["old"], ["second", first], ["new"]])
      await sleep(15).then(() => respond(responses, id, previous))
    await expect(respond(responses, "huge", undefined, ["x".repeat(20_000)])).rejects.toThrow("response_gb")
    const found = await Promise.all(["old", "second", "new", "huge"].map((id) => responses.get(id)))
    expect(found.map((record) => record?.input.length)).toEqual([undefined, 2, 1, undefined])
  })
})

test("a chain outlives its first response's expiry, and its rows go with its last response", async () => {
  const home = scratchFolder()
  const store = await inFile(ROOMY, home)
  const responses = new StoredResponses(store.records, "me")
  const start = Date.now()
  const first = await respond(responses, "a")
  await respond(responses, "alone")
  vi.setSystemTime(start + 0.9 * ROOMY.lifetimeMs)
  const second = await respond(responses, "b", first)
  vi.setSystemTime(start + 1.5 * ROOMY.lifetimeMs)
  await store.retain()
  expect([await responses.get("a"), await responses.get("b")]).toEqual([undefined, second])
  expect(rowsIn(home).map(({ bytes }) => bytes < 5000)).toEqual([true, true])
  await responses.delete("b")
  expect(rowsIn(home)).toEqual([])
})

test("any writes and deletions stay under the cap, and leave no row that no live record needs", async () => {
  const home = scratchFolder()
  const store = await inFile(ROOMY, home)
  const step = fc.record({
    parent: fc.option(fc.nat(), { freq: 2 }),
    deleted: fc.option(fc.nat(), { freq: 2 }),
    owner: fc.constantFrom("ann", "bob"),
    bytes: fc.integer({ min: 1, max: 9 }),
  })
  const property = fc.asyncProperty(
    fc.array(step, { size: "medium" }),
    fc.nat(80),
    async (steps, maxBytes) => {
      await store.retain({ ...ROOMY, maxBytes: 0 })
      await store.retain({ ...ROOMY, maxBytes })
      for (const [at, { parent, deleted, owner, bytes }] of steps.entries()) {
        const [text, parentKey] = [
          "x".repeat(bytes),
          parent === null || at === 0 ? undefined : `k${parent % at}`,
        ]
        const written = await store.records
          .write(`k${at}`, text, owner, parentKey)
          .catch(({ message }) => message)
        expect([true, false, "it is larger than server.response_gb allows"]).toContain(written)
        expect((await store.records.read(`k${at}`))[0]).toBe(written === true ? text : undefined)
        if (deleted !== null) await store.records.delete(`k${deleted % (at + 1)}`)
      }
      const rows = rowsIn(home)
      expect(rows.reduce((sum, { bytes }) => sum + bytes, 0)).toBeLessThanOrEqual(maxBytes)
      const isNeeded = ({ name, written_ms }) => written_ms > 0 || rows.some(({ parent }) => parent === name)
      expect(rows.filter((row) => !isNeeded(row))).toEqual([])
    },
  )
  await fc.assert(property, { seed: 1, numRuns: 40 })
})
