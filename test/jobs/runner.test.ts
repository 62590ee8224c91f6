import { afterEach, expect, test, vi } from "vitest"
import { JobRunner } from "../../src/jobs/runner.js"
import { SqliteFile } from "../../src/storage/files/sqlite-file.js"
import { SqlStore } from "../../src/storage/sql/sql-store.js"
import { scratchFolder } from "../support/processes.js"

afterEach(() => vi.useRealTimers())

test("with an empty queue, a runner that is woken makes one read, and keeps no timer", async () => {
  const file = await SqliteFile.open(scratchFolder())
  const run = vi.spyOn(file, "run")
  vi.useFakeTimers()
  new JobRunner(() => ({ store: new SqlStore(file).jobs, origin: "" }), console.warn).wake()
  await vi.advanceTimersByTimeAsync(60_000)
  expect(run.mock.calls).toMatchObject([[[{ text: expect.stringMatching(/^SELECT/) }]]])
  expect(vi.getTimerCount()).toBe(0)
  file.close()
})
