import fc from "fast-check"
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest"
import { listStates } from "../../../src/engine/cache/files.js"
import { PrefixCache } from "../../../src/engine/cache/prefix-cache.js"
import { Scheduler } from "../../../src/engine/scheduler/scheduler.js"
import { Notifier } from "../../../src/util/notifier.js"
import { scratchFolder } from "../../support/processes.js"
import { brokenRules, conversations, oneIn, runnerFailures } from "../arbitraries.js"
import { FakeRunner, MEMORIES, openDisk, text, tokenAfter } from "../fake-runner.js"

const runners = []
// The scheduler sizes its batches by the clock, so only the runner moves that.
beforeEach(() => vi.useFakeTimers({ toFake: ["performance", "setTimeout", "clearTimeout"] }))
afterEach(() => {
  vi.useRealTimers()
  expect(runners.splice(0).flatMap(({ violations }) => violations)).toEqual([])
})

/** What the fake model writes when it has a prompt to itself. */
function answerAlone(prompt, length) {
  const tokens = [...prompt]
  while (tokens.length < prompt.length + length) tokens.push(tokenAfter(tokens))
  return tokens.slice(prompt.length)
}

/** A scheduler on a fake runner. Without a folder it has no disk. */
async function setUp({ folder, msPerToken = 1, ...options } = {}) {
  const runner = new FakeRunner({ onDecode: (size) => vi.advanceTimersByTime(size * msPerToken), ...options })
  const cache = new PrefixCache(runner, folder && (await openDisk(folder)), () => {})
  const stepped = new Notifier()
  const scheduler = new Scheduler(runner, cache, () => stepped.notify())
  const jobs = []
  const startOrder = []
  runners.push(runner)

  /** Submits a job that writes `length` tokens. `throwsIn` names a callback that throws. */
  function submit(prompt, { length = 3, boundaries, urgent = false, throwsIn, ...more } = {}) {
    const job = {
      request: { prompt, owner: "alice", reuse: true, ...more },
      boundaries: new Map(boundaries),
      urgent,
      cancelled: false,
      output: [],
      /** The argument of each call of `end`. */
      ends: [],
      start({ slot }) {
        const sequence = runner.sequences[slot.id]
        runner.violations.push(...brokenRules(job.request, slot, sequence))
        sequence.owner = job.request.owner
        job.cached = slot.tokens.length
        startOrder.push(job)
        if (throwsIn === "start") throw new Error("start failed")
      },
      async sample(row) {
        runner.require(job.ends.length === 0, "a job was stepped after its end")
        if (throwsIn === "sample") throw new Error("sample failed")
        job.output.push(runner.sample(row))
        return job.output.length < length ? job.output.at(-1) : undefined
      },
      end: (error) => job.ends.push(error?.message),
    }
    jobs.push(job)
    scheduler.submit([job])
    return job
  }

  /** Waits for this many steps, or until every job has ended. */
  async function steps(count = Number.POSITIVE_INFINITY) {
    for (let left = count; left > 0 && jobs.some(({ ends }) => ends.length === 0); left--)
      await stepped.wait()
  }

  return { runner, cache, scheduler, startOrder, submit, steps }
}

const ENDLESS = { length: 1000 }

describe("batching", () => {
  test("jobs that arrive together share every batch", async () => {
    const { runner, submit, steps } = await setUp()
    submit(text("a", 10))
    submit(text("b", 20))
    await steps()
    expect(runner.batches).toEqual([
      { 0: 10, 1: 20 },
      { 0: 1, 1: 1 },
      { 0: 1, 1: 1 },
    ])
  })

  test.each([
    ["fills the batch on a quick machine", 0.1, 1100, [64, 512, 512, 12]],
    ["takes about a second a step on a slow one", 8, 448, [64, 128, 128, 128]],
    ["takes a short remainder along", 8, 350, [64, 128, 158]],
  ])("prefill %s", async (_, msPerToken, promptLength, sizes) => {
    const { runner, submit, steps } = await setUp({ msPerToken })
    submit(text("a", promptLength), { length: 1 })
    await steps()
    expect(runner.batches.map((batch) => batch[0])).toEqual(sizes)
  })

  test("a decoding job gets a token in every step of another's prefill, and those steps are shorter", async () => {
    const { runner, submit, steps } = await setUp()
    submit(text("a", 100), { length: 20 })
    await steps(1)
    submit(text("b", 384), { length: 1 })
    await steps()
    expect(runner.batches.filter((batch) => batch[1])).toEqual(Array(3).fill({ 0: 1, 1: 128 }))
  })

  test.each([
    ["take turns where a step of two costs more than two of one", (size) => size ** 1.5, false],
    ["share their steps where that is quicker", (size) => size ** 0.5, true],
  ])("two decoding jobs %s", async (_, cost, together) => {
    const { runner, submit, steps } = await setUp({
      onDecode: (size) => vi.advanceTimersByTime(10 * cost(size)),
    })
    const prompts = [text("a", 10), text("b", 10)]
    const jobs = prompts.map((prompt) => submit(prompt, { length: 40 }))
    await steps(30)
    expect(runner.batches.slice(10, 30).map((batch) => 0 in batch && 1 in batch)).toEqual(
      Array(20).fill(together),
    )
    expect(Math.abs(jobs[0].output.length - jobs[1].output.length)).toBeLessThan(2)
    await steps()
    expect(jobs.map(({ output }) => output)).toEqual(prompts.map((prompt) => answerAlone(prompt, 40)))
  })

  test("two decoding jobs take turns although their first single steps were slowed by a passing load", async () => {
    let singles = 0
    const { runner, submit, steps } = await setUp({
      onDecode: (size) => vi.advanceTimersByTime(size > 1 ? 25 : singles++ < 3 ? 15 : 10),
    })
    for (const letter of "ab") submit(text(letter, 10), { length: 100 })
    await steps(100)
    const shared = runner.batches.map((batch) => 0 in batch && 1 in batch)
    expect(shared.slice(10, 30)).toEqual(Array(20).fill(true))
    expect(shared.slice(50, 100).filter(Boolean).length).toBeLessThan(7)
    await steps()
  })

  test("a short prompt is prefilled before a long one that came first", async () => {
    const { submit, steps } = await setUp()
    const [long, short] = [submit(text("a", 2000)), submit(text("b", 30))]
    await steps(1)
    expect([long.output.length, short.output.length]).toEqual([0, 1])
    await steps()
  })

  test.each([
    ["is lengthened to 64 on a CPU", { onCpu: true }, 40, 64],
    ["is left alone if it is very short", { onCpu: true }, 20, 20],
    ["is left alone on a GPU", { onCpu: false }, 40, 40],
    ["is left alone if the model cannot rewind", { memory: MEMORIES.hybrid }, 40, 40],
  ])("in a long context, a short prefill %s", async (_, options, added, evaluated) => {
    const { submit, steps } = await setUp({ sequences: 1, ...options })
    submit(text("a", 5000), { length: 1 })
    const next = submit(text("a", 5000 + added))
    await steps()
    expect(5000 + added - next.cached).toBe(evaluated)
  })
})

describe("the queue", () => {
  test("starts urgent jobs first, and the others in their order", async () => {
    const { submit, steps, startOrder } = await setUp({ sequences: 1 })
    const running = submit(text("a", 10))
    await steps(1)
    const [second, third, urgent] = [false, false, true].map((urgent) => submit(text("b", 10), { urgent }))
    await steps()
    expect(startOrder.map((job) => [running, urgent, second, third].indexOf(job))).toEqual([0, 1, 2, 3])
  })

  test.each(Object.keys(MEMORIES))("computes a %s model's shared prefix once", async (kind) => {
    const { submit, steps } = await setUp({ memory: MEMORIES[kind], sequences: 4 })
    const prompt = (name) => [...text("S", 500), ...text(name, 200)]
    const jobs = [...[..."abc"].map((name) => submit(prompt(name))), submit(prompt("d"), { owner: "bob" })]
    await steps(1)
    // The other owner has nothing to wait for.
    expect(jobs.map(({ cached }) => cached)).toEqual([0, undefined, undefined, 0])
    await steps()
    expect(jobs.map(({ cached }) => cached)).toEqual([0, 500, 500, 0])
  })

  test("starts a waiting job when the one that was computing its prefix is cancelled", async () => {
    const { submit, steps } = await setUp({ folder: scratchFolder() })
    const [first, second] = [submit(text("a", 2000)), submit(text("a", 2000))]
    await steps(1)
    first.cancelled = true
    await steps()
    expect(second.output).toEqual(answerAlone(text("a", 2000), 3))
  })
})

describe("the end of a job", () => {
  test("a cancelled job ends within a step, whether it is decoding, in prefill or queued", async () => {
    const { submit, steps } = await setUp()
    const jobs = [text("a", 10), text("b", 5000), text("c", 10)].map((prompt) => submit(prompt, ENDLESS))
    await steps(2)
    for (const job of jobs) job.cancelled = true
    await steps(2)
    expect(jobs.map(({ ends }) => ends)).toEqual([[undefined], [undefined], [undefined]])
    expect(jobs.map(({ cached, output }) => [cached, output.length > 0])).toEqual([
      [0, true],
      [0, false],
      [undefined, false],
    ])
  })

  test.each(["start", "sample"])("a job that throws in %s fails alone", async (throwsIn) => {
    const { submit, steps } = await setUp()
    const [broken, sound] = [submit(text("a", 10), { throwsIn }), submit(text("b", 10))]
    await steps()
    expect([broken.ends, sound.ends]).toEqual([[`${throwsIn} failed`], [undefined]])
    expect(sound.output).toEqual(answerAlone(text("b", 10), 3))
  })

  test("a job fails alone if the cache throws while it assigns the slot, and the slot is free again", async () => {
    const { runner, submit, steps } = await setUp({ sequences: 1 })
    submit(text("a", 20))
    await steps()
    vi.spyOn(runner.sequences[0], "remove").mockImplementationOnce(() => {
      throw new Error("remove failed")
    })
    const [broken, sound] = [submit(text("a", 10)), submit(text("a", 10))]
    await steps()
    expect([broken.ends, sound.output]).toEqual([["remove failed"], answerAlone(text("a", 10), 3)])
  })

  test("a failed batch fails the jobs that were in it, and their tokens are not reused", async () => {
    const { runner, submit, steps } = await setUp()
    const jobs = [1, 2, 3].map(() => submit(text("a", 10), { length: 5 }))
    await steps(1)
    runner.failures.add("decode")
    await steps()
    expect(jobs.map(({ ends }) => ends)).toEqual([["decode failed"], ["decode failed"], [undefined]])
    expect(jobs[2]).toMatchObject({ cached: 0, output: answerAlone(text("a", 10), 5) })
  })
})

describe("saving", () => {
  test("a system prompt is saved at once, and its conversation after two idle seconds", async () => {
    const folder = scratchFolder()
    const { cache, submit, steps } = await setUp({ folder })
    submit(text("a", 600), { boundaries: [[300, "system"]] })
    await steps()
    await cache.finishWrites()
    vi.advanceTimersByTime(1999)
    expect([vi.getTimerCount(), (await listStates(folder)).length]).toEqual([1, 1])
    vi.advanceTimersByTime(1)
    vi.useRealTimers()
    await expect.poll(() => listStates(folder), { interval: 5 }).toHaveLength(2)
  })

  test("closing finishes the jobs and saves their conversations", async () => {
    const folder = scratchFolder()
    const { scheduler, submit } = await setUp({ folder })
    const jobs = [submit(text("a", 300)), submit(text("b", 300))]
    await scheduler.close()
    expect(jobs.map(({ output }) => output.length)).toEqual([3, 3])
    expect(await listStates(folder)).toHaveLength(2)
  })
})

const machines = fc.record({
  sequences: fc.integer({ min: 1, max: 4 }),
  batchSize: fc.constantFrom(512, 100),
  msPerToken: fc.constantFrom(0.1, 2),
  diskOff: oneIn(3),
})

const newJobs = fc.record({
  conversation: conversations,
  length: fc.integer({ min: 1, max: 6 }),
  urgent: oneIn(5),
  throwsIn: fc.constantFrom(...Array(12).fill(undefined), "start", "sample"),
})

/** Each happens after some steps of the scheduler. */
const events = fc.array(
  fc.tuple(
    fc.nat(4),
    fc.oneof(
      { arbitrary: fc.record({ add: newJobs }), weight: 8 },
      { arbitrary: fc.record({ cancel: fc.nat(2) }), weight: 2 },
      fc.record({ fail: fc.oneof(fc.constant("decode"), runnerFailures) }),
    ),
  ),
  { minLength: 5, maxLength: 14 },
)

test.each(Object.keys(MEMORIES))(
  "in any mix of jobs, cancellations and failures on a %s model, each job ends once, with the output that it has alone",
  async (kind) => {
    const property = fc.asyncProperty(machines, events, async ({ diskOff, ...machine }, script) => {
      const folder = diskOff ? undefined : scratchFolder()
      const { runner, scheduler, submit, steps } = await setUp({ memory: MEMORIES[kind], folder, ...machine })
      const added = []
      for (const [delay, { add, cancel, fail }] of script) {
        await steps(delay)
        if (fail) runner.failures.add(fail)
        if (cancel !== undefined && cancel < added.length) added[cancel].job.cancelled = true
        if (!add) continue
        const { conversation, ...options } = add
        const { prompt, ...request } = conversation.request
        const job = submit(prompt, { ...request, ...options, boundaries: conversation.boundaries })
        added.unshift({ job, prompt, ...options })
      }
      await scheduler.close()
      expect(runners.pop().violations).toEqual([])
      for (const { job, prompt, length, throwsIn } of added) {
        expect(job.ends).toHaveLength(1)
        expect([undefined, "decode failed", `${throwsIn} failed`]).toContain(job.ends[0])
        const endedEarly = job.cancelled || job.ends[0] !== undefined
        expect(job.output).toEqual(answerAlone(prompt, endedEarly ? job.output.length : length))
      }
    })
    await fc.assert(property, { seed: 1, numRuns: 25 })
  },
)
