import { randomUUID } from "node:crypto"
import { afterEach, expect, test, vi } from "vitest"
import { FileStore } from "../../src/storage/files/file-store.js"
import { MemoryStore } from "../../src/storage/memory-store.js"
import { scratchFolder } from "../support/processes.js"
import { describeStore, RETENTION, usageRow } from "./store-suite.js"

async function openFile(home) {
  const store = await FileStore.open(home, expect.unreachable)
  await store.retain(RETENTION)
  return store
}

const home = scratchFolder()
const [one, other] = [await openFile(home), await openFile(home)]

describeStore("a store in memory", new MemoryStore(RETENTION))
describeStore("two stores on one SQLite file", one, other)

afterEach(() => vi.useRealTimers())

test("dollars are counted over a month, and tokens over a day", async () => {
  for (const day of ["2027-01-31", "2027-02-01", "2027-02-27", "2027-02-28"]) {
    vi.setSystemTime(`${day}T23:59:59Z`)
    await one.settle(randomUUID(), usageRow("monthly", { cost_usd: 1 }))
  }
  expect(await one.spentBy(["monthly"])).toEqual([{ tokens: 15, dollars: 3 }])
  vi.setSystemTime("2027-03-01T00:00:00Z")
  expect(await one.spentBy(["monthly"])).toEqual([{ tokens: 0, dollars: 0 }])
})

test("requests a minute are counted over a sliding window", async () => {
  const waits = []
  for (const ms of [0, 50_000, 59_000, 60_000, 61_000, 200_000, 200_001, 200_002]) {
    vi.setSystemTime(1e12 + ms)
    waits.push(await one.admit("slider", 2))
  }
  expect(waits).toEqual([0, 0, 1000, 0, 49_000, 0, 0, 59_998])
})

test("a reservation that is never settled counts as spent after an hour, until its month ends", async () => {
  const askAt = (time) => {
    vi.setSystemTime(time)
    return one.reserve({ requestId: randomUUID(), key: "lost", tokens: 1, dollars: 2 }, { dollars: 1 })
  }
  expect([
    await askAt("2027-05-30T10:00:00Z"),
    await askAt("2027-05-30T10:59:00Z"),
    await askAt("2027-05-30T11:01:00Z"),
    await askAt("2027-06-01T00:00:00Z"),
  ]).toEqual([
    undefined,
    { unit: "dollars", by: "reservations" },
    { unit: "dollars", by: "usage" },
    undefined,
  ])
})

test("past a thousand rows in a day, a new model is counted as other", async () => {
  vi.setSystemTime("2027-07-01T00:00:00Z")
  for (let at = 0; at < 1010; at++) await one.settle("", usageRow("k", { model: `m${at % 1005}` }))
  const rows = await other.usage("2027-07-01")
  const requestsOf = (model) => rows.find((row) => row.model === model).requests
  expect([rows.length, requestsOf("other"), requestsOf("m0")]).toEqual([1001, 5, 2])
})
