import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterEach, expect, test, vi } from "vitest"
import { FileStore } from "../../src/storage/files/file-store.js"
import { MemoryStore } from "../../src/storage/memory-store.js"
import { scratchFolder } from "../support/processes.js"
import { describeStore, pathsIn, RETENTION, storedKey, usageRow } from "./store-suite.js"

const files = new FileStore(pathsIn(scratchFolder()), expect.unreachable)
await files.retain(RETENTION)

describeStore("a store in memory", new MemoryStore(RETENTION))
describeStore("a store in files", files)

afterEach(() => vi.useRealTimers())

test("dollars are counted over a month's files, and tokens over a day's", async () => {
  const paths = pathsIn(scratchFolder())
  mkdirSync(paths.usage)
  for (const day of ["2027-01-31", "2027-02-01", "2027-02-27", "2027-02-28"])
    writeFileSync(
      join(paths.usage, `${day}.jsonl`),
      JSON.stringify({ version: 1, ...usageRow("k", { cost_usd: 1 }) }),
    )
  const store = new FileStore(paths, expect.unreachable)
  vi.setSystemTime("2027-02-28T23:59:59Z")
  expect(await store.spentBy(["k"])).toEqual([{ tokens: 15, dollars: 3 }])
  vi.setSystemTime("2027-03-01T00:00:00Z")
  expect(await store.spentBy(["k"])).toEqual([{ tokens: 0, dollars: 0 }])
})

test("two processes that add keys to one file lose none", async () => {
  const paths = pathsIn(scratchFolder())
  const names = ["a", "b", "c", "d"]
  await Promise.all(names.map((name) => new FileStore(paths, expect.unreachable).keys.add(storedKey(name))))
  const listed = await new FileStore(paths, expect.unreachable).keys.list()
  expect(listed.map(({ name }) => name).sort()).toEqual(names)
})

test.each(["", "{", '{"version":2,"keys":[]}', '{"version":1,"keys":[{"name":"a"}]}'])(
  "a key file that holds %j is neither taken for empty nor overwritten",
  async (text) => {
    const paths = pathsIn(scratchFolder())
    writeFileSync(paths.keys, text)
    const { keys } = new FileStore(paths, expect.unreachable)
    await expect(keys.list()).rejects.toThrow("keys.json cannot be read")
    await expect(keys.add(storedKey("b"))).rejects.toThrow("keys.json cannot be read")
  },
)
