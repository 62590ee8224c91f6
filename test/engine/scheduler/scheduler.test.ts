import fc from "fast-check"
import { describe, expect, test, vi } from "vitest"
import { listStates } from "../../../src/engine/cache/files.js"
import { FUZZ_SCALE } from "../../support/fuzz.js"
import { scratchFolder } from "../../support/processes.js"
import { conversations, oneIn, runnerFailures } from "../arbitraries.js"
import { MEMORIES, text } from "../fake-runner.js"
import { answerAlone, setUp } from "./set-up.js"

const ENDLESS = { length: 1000 }

describe("batching", () => {
  test.each([
    ["plain", [{ 0: 10, 1: 10, 2: 20 }]],
    ["hybrid", [{ 0: 10, 1: 10 }, { 2: 20 }]],
  ])("short prompts share the passes that a %s model allows, and every later batch", async (kind, passes) => {
    const { runner, submit, steps } = await setUp({ memory: MEMORIES[kind], sequences: 3 })
    const prompts = [text("a", 10), text("b", 10), text("c", 20)]
    const jobs = prompts.map((prompt) => submit(prompt))
    await steps()
    expect(runner.batches).toEqual([...passes, ...Array(2).fill({ 0: 1, 1: 1, 2: 1 })])
    expect(jobs.map(({ output }) => output)).toEqual(prompts.map((prompt) => answerAlone(prompt, 3)))
  })

  test("on a GPU, an answer's first and last tokens are sent at once, and the others during the next pass", async () => {
    const { runner, submit, steps } = await setUp({ onCpu: false })
    const job = submit(text("a", 10), { length: 5 })
    const sent = []
    while (job.ends.length === 0) {
      await steps(1)
      sent.push(`${job.output.length} tokens, pass ${runner.batches.length}`)
    }
    expect(sent).toEqual(
      [
        [1, 1],
        [1, 2],
        [2, 3],
        [3, 4],
        [4, 5],
        [5, 5],
      ].map(([tokens, pass]) => `${tokens} tokens, pass ${pass}`),
    )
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
    expect(runner.batches.slice(1, 7)).toEqual(
      Array(3)
        .fill([{ 0: 1 }, { 1: 128 }])
        .flat(),
    )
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

  test("two decoding jobs try the slower way ever more rarely", async () => {
    const { runner, submit, steps } = await setUp({
      onDecode: (size) => vi.advanceTimersByTime(size > 1 ? 25 : 10),
    })
    for (const letter of "ab") submit(text(letter, 10), { length: 200 })
    await steps()
    const shared = runner.batches.filter((batch) => batch[0] === 1 && batch[1] === 1)
    // The first measurement, and three retries, of three passes each.
    expect(shared.length).toBe(12)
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

describe.each(Object.keys(MEMORIES))("in a %s model's one KV cache", (kind) => {
  const small = (more) =>
    setUp({ memory: MEMORIES[kind], sequences: 4, contextSize: 2048, capacity: 2048, ...more })
  const outputsOf = (jobs) => jobs.map(({ output }) => output)

  test("eight jobs with one system prompt run together in little more than one window", async () => {
    const { runner, submit, steps } = await small({
      sequences: 8,
      contextSize: 8192,
      capacity: 9000,
      onCpu: false,
    })
    const prompts = [..."abcdefgh"].map((name) => [...text("S", 6000), ...text(name, 50)])
    const jobs = prompts.map((prompt) => submit(prompt, { length: 30, boundaries: [[6000, "system"]] }))
    await steps()
    expect(Math.max(...runner.batches.map((batch) => Object.keys(batch).length))).toBe(8)
    expect(runner.usedCells).toBe(6000 + 8 * (50 + 29))
    expect(outputsOf(jobs)).toEqual(prompts.map((prompt) => answerAlone(prompt, 30)))
  })

  test("a prompt that lacks room waits, and a short one does not overtake it", async () => {
    const { submit, steps, startOrder } = await small()
    const jobs = [text("a", 1000), text("b", 1000), text("c", 10)].map((prompt) =>
      submit(prompt, { length: 20 }),
    )
    await steps(10)
    expect(startOrder).toHaveLength(1)
    await steps()
    expect(startOrder.map((job) => jobs.indexOf(job))).toEqual([0, 1, 2])
  })

  test("a growing answer evicts an idle slot, and only once it needs the room", async () => {
    const { runner, submit, steps } = await small()
    submit(text("a", 1000))
    await steps()
    const job = submit(text("b", 1000), { length: 100 })
    await steps(20)
    expect(runner.sequences[0].tokens).toHaveLength(1002)
    await steps()
    expect([runner.sequences[0].tokens, job.output]).toEqual([[], answerAlone(text("b", 1000), 100)])
  })

  test.each([
    ["computes its tokens again", false],
    ["reads its tokens from disk", true],
  ])("when it is full, the latest job gives way, and later %s and goes on", async (_, hasDisk) => {
    const { runner, submit, steps, assigned } = await small({
      folder: hasDisk ? scratchFolder() : undefined,
      onCpu: false,
    })
    const prompts = [text("a", 700), text("b", 700)]
    const jobs = prompts.map((prompt) => submit(prompt, { length: 400, boundaries: [[690, "turn"]] }))
    await steps(380)
    expect(jobs[0].output.length - jobs[1].output.length).toBeGreaterThan(40)
    await steps()
    expect(assigned.map(({ prompt }) => prompt[0])).toEqual([0, 1, 1].map((at) => prompts[at][0]))
    expect(outputsOf(jobs)).toEqual(prompts.map((prompt) => answerAlone(prompt, 400)))
    const evaluated = runner.batches.flatMap(Object.values).reduce((sum, size) => sum + size)
    expect(evaluated - 2 * 1100 > 700).toBe(!hasDisk)
  })

  test("a job that gave way does not come back for a prefix that it has in cells of its own", async () => {
    const { submit, steps, assigned } = await small({ onCpu: false })
    const [prompt, boundaries] = [text("S", 950), [[940, "turn"]]]
    for (const slotId of [0, 1]) submit(prompt, { slotId, boundaries, reuse: false })
    await steps()
    const jobs = [0, 1].map((slotId) => submit(prompt, { slotId, boundaries, length: 200 }))
    await steps()
    expect(assigned.length).toBeLessThanOrEqual(5)
    expect(outputsOf(jobs)).toEqual(Array(2).fill(answerAlone(prompt, 200)))
  })

  test("a job that gave way can be cancelled while it waits", async () => {
    const { submit, steps } = await small({ onCpu: false })
    const [first, second] = [..."ab"].map((name) => submit(text(name, 700), ENDLESS))
    await steps(380)
    second.cancelled = true
    await steps(1)
    expect([first.ends, second.ends]).toEqual([[], [undefined]])
    first.cancelled = true
    await steps()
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

  test("a long system prompt is not saved during its answer, but is on closing", async () => {
    const folder = scratchFolder()
    const { cache, scheduler, submit, steps } = await setUp({ folder })
    submit(text("a", 2400), { boundaries: [[2048, "system"]] })
    await steps()
    await cache.finishWrites()
    expect(await listStates(folder)).toEqual([])
    await scheduler.close()
    expect(await listStates(folder)).toHaveLength(2)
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
  onCpu: fc.boolean(),
  contextSize: fc.constant(1600),
  capacity: fc.constantFrom(1600, 1600, 1600, undefined),
  draftLayers: fc.constantFrom(undefined, { isRight: (position) => position % 5 > 0 }),
})

const newJobs = fc.record({
  conversation: conversations,
  // The long answers outgrow the room that a job is admitted with.
  length: fc.oneof(fc.integer({ min: 1, max: 6 }), fc.constantFrom(40, 700, 700)),
  copies: fc.constantFrom(undefined, {}, { wrongEvery: 3 }, { wrongEvery: 20 }),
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
  "in any mix of jobs, drafts, cancellations and failures on a %s model, each job ends once, with the output that it has alone",
  async (kind) => {
    const seen = { preemptions: 0, accepted: 0, rejected: 0 }
    const property = fc.asyncProperty(machines, events, async ({ diskOff, ...machine }, script) => {
      const folder = diskOff ? undefined : scratchFolder()
      // Drafts pay, as on a GPU.
      const onDecode = (size) => vi.advanceTimersByTime(20 + size * machine.msPerToken)
      const draftLayers = machine.draftLayers && {
        ...machine.draftLayers,
        onDraft: () => vi.advanceTimersByTime(1),
      }
      const { runner, scheduler, submit, steps, assigned, startOrder } = await setUp({
        memory: MEMORIES[kind],
        folder,
        ...machine,
        onDecode,
        draftLayers,
      })
      const added = []
      for (const [delay, { add, cancel, fail }] of script) {
        await steps(delay)
        if (fail) runner.failures.add(fail)
        if (cancel !== undefined && cancel < added.length) added[cancel].job.cancelled = true
        if (!add) continue
        const { conversation, ...options } = add
        const { prompt, ...request } = conversation.request
        options.length = Math.min(options.length, runner.contextSize - prompt.length)
        const job = submit(prompt, { ...request, ...options, boundaries: conversation.boundaries })
        added.unshift({ job, prompt, ...options })
      }
      await scheduler.close()
      expect(runner.violations.splice(0)).toEqual([])
      seen.preemptions += assigned.length - startOrder.length
      for (const { job, prompt, length, throwsIn } of added) {
        expect(job.ends).toHaveLength(1)
        expect([undefined, "decode failed", `${throwsIn} failed`]).toContain(job.ends[0])
        const endedEarly = job.cancelled || job.ends[0] !== undefined
        expect(job.output).toEqual(answerAlone(prompt, endedEarly ? job.output.length : length))
        seen.accepted += job.drafts.accepted
        seen.rejected += job.drafts.drafted - job.drafts.accepted
      }
    })
    await fc.assert(property, { seed: 1, numRuns: 25 * FUZZ_SCALE })
    expect(Object.keys(seen).filter((what) => seen[what] === 0)).toEqual([])
  },
)
