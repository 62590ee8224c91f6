import { readdirSync, statSync, utimesSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import fc from "fast-check"
import { describe, expect, test } from "vitest"
import { RecordFiles } from "../../src/storage/files/record-files.js"
import { MemoryRecords } from "../../src/storage/memory-records.js"
import { StoredResponses } from "../../src/storage/responses.js"
import { planSweep } from "../../src/storage/retention.js"
import { scratchFolder } from "../support/processes.js"

// test/edge has the same behaviour on the Worker's Durable Object.

const ROOMY = { lifetimeMs: 3_600_000, maxBytes: 1e9 }

async function inFiles(retention, folder = scratchFolder()) {
  const records = new RecordFiles(folder)
  await records.retain(retention)
  return records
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
  ["files", inFiles],
  ["memory", (retention) => new MemoryRecords(retention)],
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

test("a chain outlives its first response's expiry, and its files go with its last response", async () => {
  const folder = scratchFolder()
  const responses = new StoredResponses(await inFiles(ROOMY, folder), "me")
  const first = await respond(responses, "a")
  const [oldest] = readdirSync(folder)
  const second = await respond(responses, "b", first)
  writeFileSync(join(folder, "crashed.part"), "{")
  const longAgo = new Date(Date.now() - 2 * ROOMY.lifetimeMs)
  for (const name of [oldest, "crashed.part"]) utimesSync(join(folder, name), longAgo, longAgo)
  const restarted = new StoredResponses(await inFiles(ROOMY, folder), "me")
  expect([await restarted.get("a"), await restarted.get("b")]).toEqual([undefined, second])
  expect(readdirSync(folder).map((name) => statSync(join(folder, name)).size < 5000)).toEqual([true, true])
  await restarted.delete("b")
  expect(readdirSync(folder)).toEqual([])
})

test("a sweep stays under the cap, removes children first, and leaves no record without its parent", () => {
  const shapes = fc.array(
    fc.record({ parent: fc.option(fc.nat()), bytes: fc.integer({ min: 1, max: 9 }), expires: fc.nat(20) }),
  )
  fc.assert(
    fc.property(shapes, fc.nat(60), (rows, maxBytes) => {
      const entries = rows.map((row, at) => ({
        ...row,
        key: `k${at}`,
        parent: row.parent === null || at === 0 ? undefined : `k${row.parent % at}`,
      }))
      const { remove, keptBytes } = planSweep(entries, maxBytes, 5)
      const kept = entries.filter(({ key }) => !remove.includes(key))
      const sum = (some) => some.reduce((total, { bytes }) => total + bytes, 0)
      expect([keptBytes, keptBytes <= maxBytes]).toEqual([sum(kept), true])
      for (const { key, parent } of entries)
        if (remove.includes(parent)) expect(remove.slice(0, remove.indexOf(parent))).toContain(key)
      for (const { key, expires } of kept)
        expect(expires > 5 || kept.some(({ parent }) => parent === key)).toBe(true)
      if (sum(entries) <= maxBytes)
        expect(entries.filter(({ key, expires }) => expires > 5 && remove.includes(key))).toEqual([])
    }),
    { seed: 1, numRuns: 300 },
  )
})
