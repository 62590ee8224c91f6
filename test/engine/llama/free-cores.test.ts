import { afterEach, beforeEach, expect, test, vi } from "vitest"
import { FreeCores } from "../../../src/engine/llama/free-cores.js"

beforeEach(() => vi.useFakeTimers({ toFake: ["performance"] }))
afterEach(() => vi.useRealTimers())

/** `after` lets a batch or a pause pass, with so many cores busy for this process and for others, and asks how many are free. */
function machine(cores = 8) {
  const times = { cores, busyMs: 0, ownMs: 0 }
  const read = vi.fn(() => ({ ...times, atMs: performance.now() }))
  const freeCores = new FreeCores(read)
  function after(ms, { own = 0, others = 0, isPause = false }) {
    vi.advanceTimersByTime(ms)
    times.ownMs += own * ms
    times.busyMs += (own + others) * ms
    if (!isPause) freeCores.afterBatch()
    return freeCores.beforeBatch()
  }
  return { after, read }
}

test.each([
  ["its own work takes none", { own: 8 }, 8],
  ["a little work of others takes none", { own: 7, others: 0.3 }, 8],
  ["half a core's work takes one", { own: 7, others: 0.5 }, 7],
  ["three busy programs take three", { own: 5, others: 3.1 }, 5],
  ["clocks that disagree add none", { own: 8, others: -2 }, 8],
])("of eight cores, %s", (_, load, free) => {
  expect(machine().after(500, load)).toBe(free)
})

test("the cores come back when the other programs end", () => {
  const { after } = machine()
  expect([after(500, { others: 6 }), after(500, { own: 2 })]).toEqual([2, 8])
})

test("the system is not asked again until enough time has passed to measure", () => {
  const { after, read } = machine()
  expect([after(399, { others: 4 }), read.mock.calls.length]).toEqual([Number.POSITIVE_INFINITY, 1])
  expect([after(1, { others: 4 }), after(399, {}), read.mock.calls.length]).toEqual([4, 4, 2])
})

test.each([500, 5000, 60_000])(
  "the load during a pause of %i ms takes no cores, but can give them back",
  (ms) => {
    const { after } = machine()
    const pause = (others) => after(ms, { others, isPause: true })
    expect([after(500, {}), pause(6), after(500, { others: 3 }), pause(6), pause(1)]).toEqual([8, 8, 5, 5, 7])
  },
)

test("a system that lists no cores sets no limit", () => {
  expect(machine(0).after(500, {})).toBe(Number.POSITIVE_INFINITY)
})
