import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { DatabaseSync } from "@photostructure/sqlite"
import fc from "fast-check"
import { afterEach, describe, expect, test, vi } from "vitest"
import { FileStore } from "../../src/storage/files/file-store.js"
import { MemoryStore } from "../../src/storage/memory-store.js"
import { StoredResponses } from "../../src/storage/responses.js"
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

/** Stores a response that continues `previous`, as the Responses adapter would, and returns its record. */
async function respond(responses, id, previous) {
  const input = [...(previous?.input ?? []), item(id)]
  const record = { version: 1, input, response: { id, previous_response_id: previous?.response.id ?? null } }
  await responses.put(id, record)
  return record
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

  test("keep their own input where it does not begin with the previous response's", async () => {
    const responses = new StoredResponses(await open(ROOMY), "me")
    const first = await respond(responses, "a")
    const edited = await respond(responses, "b", { ...first, input: [item("other")] })
    expect(await responses.get("b")).toEqual(edited)
  })

  test("make room by dropping the oldest conversations, and refuse one that could never fit", async () => {
    const responses = new StoredResponses(await open({ ...ROOMY, maxBytes: 15_000 }), "me")
    const first = await respond(responses, "first")
    for (const [id, previous] of [["old"], ["second", first], ["new"]])
      await sleep(15).then(() => respond(responses, id, previous))
    await expect(responses.put("huge", { text: "x".repeat(20_000) })).rejects.toThrow("response_gb")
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
