import { describe, expect, test, vi } from "vitest"
import { MEMORIES, text } from "../fake-runner.js"
import { answerAlone, setUp } from "./set-up.js"

// The planner at work in a scheduler, on made-up machines. It learns their costs from the clock alone.

/** The milliseconds of a pass of this many tokens, and of one pass of the draft layers. */
const MACHINES = {
  gpu: { onCpu: false, passMs: (size) => 10 + size / 10, layersMs: 1 },
  cpu: { onCpu: true, passMs: (size) => 7 + 3 * size, layersMs: 1 },
}

/** `isRight` gives the model draft layers. */
async function machine(name, { isRight, ...options } = {}) {
  const { onCpu, passMs, layersMs } = MACHINES[name]
  const depths = []
  function onDraft(_jobs, depth) {
    depths.push(depth)
    vi.advanceTimersByTime(depth * layersMs)
  }
  const onDecode = (size) => vi.advanceTimersByTime(passMs(size))
  const engine = await setUp({ onCpu, onDecode, draftLayers: isRight && { isRight, onDraft }, ...options })

  /** Writes one answer, checks it, and says how many times quicker that was than a token at a time. */
  async function speedUp(length, copies) {
    const prompt = text("abcdefgh"[engine.startOrder.length], 10)
    const began = performance.now()
    const job = engine.submit(prompt, { length, copies })
    await engine.steps()
    expect([job.ends, job.output]).toEqual([[undefined], answerAlone(prompt, length)])
    return (length * passMs(1)) / (performance.now() - began)
  }
  return { ...engine, depths, speedUp }
}

const NOTHING_TO_COPY = { chance: 0.01, wrongEvery: 1 }
const mostly = (position) => position % 6 > 0

describe.each(Object.keys(MEMORIES))("a %s model", (kind) => {
  const memory = MEMORIES[kind]

  test("copies in the longest drafts that the runner takes, and its layers stay out of that", async () => {
    const { runner, depths, speedUp } = await machine("gpu", { memory, isRight: mostly })
    expect(await speedUp(800, { chance: 0.999 })).toBeGreaterThan(15)
    expect(runner.batches.slice(-12, -2)).toEqual(Array(10).fill({ 0: runner.maxRows.sequence }))
    expect(depths.length).toBeLessThan(5)
  })

  test("takes back a long copy that goes wrong", async () => {
    const { speedUp, runner } = await machine("gpu", { memory })
    expect(await speedUp(400, { chance: 0.999, wrongEvery: 50 })).toBeGreaterThan(6)
    expect(runner.checkpoints.size).toBe(0)
  })

  test.each([
    ["gpu", 2],
    ["cpu", 1.15],
  ])("drafts with its layers on a %s where there is nothing to copy", async (name, least) => {
    const { speedUp } = await machine(name, { memory, isRight: mostly })
    expect(await speedUp(400, NOTHING_TO_COPY)).toBeGreaterThan(least)
  })

  test("drafts up to the very end of its window", async () => {
    const { speedUp } = await machine("gpu", { memory, isRight: () => true, sequences: 1, contextSize: 200 })
    for (const copies of [{}, NOTHING_TO_COPY]) expect(await speedUp(190, copies)).toBeGreaterThan(2)
  })
})

test.each(Object.keys(MACHINES))("on a %s, next to nothing is lost where no draft pays", async (name) => {
  const { speedUp } = await machine(name, { isRight: () => false })
  expect(await speedUp(1000, NOTHING_TO_COPY)).toBeGreaterThan(0.95)
})

test("layers that do not pay rest from the next prompt on, and wake once that is long ago", async () => {
  let areRight = false
  const { runner, speedUp } = await machine("cpu", { isRight: () => areRight })
  await speedUp(200, NOTHING_TO_COPY)
  await speedUp(3, NOTHING_TO_COPY)
  expect(runner.draftLayers.active).toBe(false)
  areRight = true
  await speedUp(1500, NOTHING_TO_COPY)
  expect(await speedUp(200, NOTHING_TO_COPY)).toBeGreaterThan(1.8)
})

test("layers that pay read the next prompt too", async () => {
  const { runner, speedUp } = await machine("gpu", { isRight: mostly })
  await speedUp(200, NOTHING_TO_COPY)
  await speedUp(1, NOTHING_TO_COPY)
  expect(runner.draftLayers.canDraft(0) && runner.draftLayers.canDraft(1)).toBe(true)
})

test("a job goes on drafting while another prefills", async () => {
  const { submit, steps } = await machine("gpu")
  const copying = submit(text("a", 10), { length: 1000, copies: {} })
  await steps(10)
  const reading = submit(text("b", 5000))
  await steps(1)
  const before = copying.output.length
  await steps(5)
  expect([reading.output.length, copying.output.length - before]).toEqual([0, 5 * 32])
  await steps()
})

test("two jobs draft in one pass, each from its own source", async () => {
  const { runner, submit, steps } = await machine("gpu", { isRight: mostly })
  const prompts = [text("a", 10), text("b", 10)]
  const lengths = [1400, 300]
  const jobs = [{}, NOTHING_TO_COPY].map((copies, at) => submit(prompts[at], { length: lengths[at], copies }))
  await steps(40)
  expect(runner.batches.slice(12).filter((batch) => batch[0] !== batch[1])).toEqual([])
  expect(jobs.map(({ drafts }) => drafts.accepted > 50)).toEqual([true, true])
  expect(jobs[0].output.length).toBeGreaterThan(2 * jobs[1].output.length)
  await steps()
  expect(jobs.map(({ output }) => output)).toEqual(
    prompts.map((prompt, at) => answerAlone(prompt, lengths[at])),
  )
})

test.each([3, 4])(
  "a job copies in long drafts among %i, though the others have nothing to draft",
  async (count) => {
    const { submit, steps } = await machine("gpu", { sequences: count })
    const jobs = [..."abcd"]
      .slice(0, count)
      .map((name, at) => submit(text(name, 10), { length: 2000, copies: at > 0 ? NOTHING_TO_COPY : {} }))
    await steps(100)
    expect(jobs[0].output.length).toBeGreaterThan(700)
    for (const job of jobs) job.cancelled = true
    await steps()
  },
)
