import fc from "fast-check"
import { describe, expect, test } from "vitest"
import { chooseDrafts, MAX_DEPTH, MAX_DRAFT } from "../../../src/engine/drafting/choose-drafts.js"
import { StepCosts } from "../../../src/engine/drafting/step-costs.js"

/** What a pass of this many tokens costs. */
const MACHINES = {
  gpu: (size) => 10 + size / 10,
  cpu: (size) => 7 + 3 * size,
  "no gain from batches": (size) => 10 * size,
}

function record(costs, shape, ...times) {
  for (const ms of times) costs.record(shape, ms)
  return costs
}

/** Costs that have measured every shape of up to three jobs. A pass of the draft layers takes `layersMs`. */
function measured(machine, { layersMs = 1, ...limits } = {}) {
  const [passes, layers] = [new StepCosts(), new StepCosts()]
  for (const jobs of [3, 2, 1]) {
    record(layers, { jobs, length: 0 }, layersMs, layersMs, layersMs)
    for (const length of [63, 31, 23, 15, 11, 7, 5, 3, 2, 1, 0])
      record(passes, { jobs, length }, ...Array(3).fill(MACHINES[machine](jobs * (1 + length))))
  }
  return { passes, layers, maxDraft: MAX_DRAFT, maxRows: 512, maxRollback: MAX_DRAFT, ...limits }
}

const chances = (each, length) => Array.from({ length }, (_, at) => each ** (at + 1))
const offer = (copy, layers, room = MAX_DRAFT) => ({
  copy: copy ? chances(copy, MAX_DRAFT) : [],
  layers: layers ? chances(layers, MAX_DEPTH) : [],
  room,
})
const sourcesOf = ({ sources }) => Object.fromEntries(sources)

describe("the choice of drafts", () => {
  test("is a long copy where the answer copies, and the layers do not run", () => {
    const plan = chooseDrafts([offer(0.995, 0.8)], measured("gpu"))
    expect([plan.length, plan.depth, sourcesOf(plan)]).toEqual([MAX_DRAFT, 0, { 0: "copy" }])
  })

  test("is the layers where it does not, and deeper the better and cheaper they are", () => {
    const plans = [
      chooseDrafts([offer(0.2, 0.7)], measured("cpu")),
      chooseDrafts([offer(0.2, 0.7)], measured("gpu")),
      chooseDrafts([offer(0.2, 0.9)], measured("gpu")),
    ]
    expect(plans.map(sourcesOf)).toEqual(Array(3).fill({ 0: "layers" }))
    expect(plans.map(({ length, depth }) => [length, depth])).toEqual([
      [2, 2],
      [5, 5],
      [11, 11],
    ])
  })

  test.each([
    ["both sources are poor", offer(0.2, 0.3), measured("cpu")],
    ["the layers cost as much as the model", offer(0, 0.9), measured("gpu", { layersMs: 10 })],
    ["a batch saves nothing", offer(1, 1), measured("no gain from batches")],
    ["the window is full", offer(1, 1, 0), measured("gpu")],
  ])("is none if %s", (_, one, costs) => {
    expect(chooseDrafts([one], costs)).toEqual({ length: 0, depth: 0, sources: new Map() })
  })

  test("gives each job of a pass its own source", () => {
    const plan = chooseDrafts([offer(0, 0.8), offer(0.995, 0.8)], measured("gpu"))
    expect(sourcesOf(plan)).toEqual({ 0: "layers", 1: "copy" })
    expect(plan.length).toBeGreaterThan(plan.depth)
  })

  test("goes past a hybrid model's snapshots only with a copy that is all but sure", () => {
    const lengthOf = (copy, maxRollback) =>
      chooseDrafts([offer(copy, 0)], measured("gpu", { maxRollback })).length
    expect(lengthOf(0.85, MAX_DRAFT)).toBeGreaterThan(7)
    expect([lengthOf(0.85, 7), lengthOf(0.999, 7)]).toEqual([7, MAX_DRAFT])
  })

  test("stays with a shape that is nearly the best, where a change is dear", () => {
    const lengthAfter = (settlingMs) => {
      const costs = measured("gpu")
      for (const length of [3, 5, 3, 5, 3, 5, 3, 5, 3, 5, 3, 5]) {
        const ms = MACHINES.gpu(1 + length)
        record(costs.passes, { jobs: 1, length }, ms + settlingMs, ms + settlingMs, ms, ms, ms)
      }
      return chooseDrafts([offer(0.74, 0)], costs).length
    }
    expect([lengthAfter(0), lengthAfter(8)]).toEqual([11, 5])
  })

  test("keeps within every limit", () => {
    const rate = fc.constantFrom(0, 0.5, 0.9, 1)
    const offers = fc.array(fc.tuple(rate, rate, fc.nat(70)), { minLength: 1, maxLength: 8 })
    const costs = measured("gpu")
    let drafts = 0
    const property = fc.property(
      offers,
      fc.nat(MAX_DRAFT),
      fc.constantFrom(16, 64),
      (given, maxDraft, maxRows) => {
        const { length, depth, sources } = chooseDrafts(
          given.map((one) => offer(...one)),
          { ...costs, maxDraft, maxRows },
        )
        expect(length).toBeLessThanOrEqual(
          Math.min(maxDraft, ...[...sources.keys()].map((job) => given[job][2])),
        )
        expect(sources.size * (1 + length)).toBeLessThanOrEqual(maxRows)
        expect(depth).toBeLessThanOrEqual(Math.min(length, MAX_DEPTH))
        for (const [job, source] of sources)
          if (source === "layers") expect(given[job][1] * depth).toBeGreaterThan(0)
        drafts += Math.sign(length)
      },
    )
    fc.assert(property, { seed: 1, numRuns: 200 })
    expect(drafts).toBeGreaterThan(50)
  })
})

describe("the costs of passes", () => {
  const [ONE, FOUR, SIXTEEN] = [0, 3, 15].map((length) => ({ jobs: 1, length }))

  test("are the least of the last three measurements", () => {
    const costs = record(new StepCosts(), FOUR, 10, 10, 10, 50, 12)
    expect(costs.estimate(FOUR)).toBe(10)
    expect(record(costs, FOUR, 30).estimate(FOUR)).toBe(12)
  })

  test("of plain passes outlast a brief load on a CPU", () => {
    const costs = record(new StepCosts(), ONE, 10, 10, 10, ...Array(7).fill(15))
    expect([costs.estimate(ONE), record(costs, ONE, 15).estimate(ONE)]).toEqual([10, 15])
  })

  test("are guessed hopefully until a shape has been measured three times", () => {
    const costs = record(new StepCosts(), FOUR, 10, 10, 10)
    expect([costs.estimate(ONE), costs.estimate(SIXTEEN)]).toEqual([0, expect.closeTo(28.3, 1)])
    expect(record(costs, SIXTEEN, 70).estimate(SIXTEEN)).toBeCloseTo(28.3, 1)
    expect(record(costs, SIXTEEN, 70).estimate(SIXTEEN)).toBeCloseTo(50)
    expect(record(costs, SIXTEEN, 70).estimate(SIXTEEN)).toBe(70)
  })

  test("of a larger shape are guessed lower after one quick measurement, and never higher after a slow one", () => {
    const after = (ms) => record(record(new StepCosts(), ONE, 10, 10, 10), FOUR, ms).estimate(SIXTEEN)
    expect([after(12), after(500)]).toEqual([expect.closeTo(20, 1), expect.closeTo(113.1, 1)])
  })

  test("do not make a huge pass seem cheap because noise made two smaller ones equal", () => {
    const costs = record(new StepCosts(), ONE, 30, 30, 30)
    record(record(costs, { jobs: 1, length: 11 }, 240, 240, 240), SIXTEEN, 240, 240, 240)
    expect(costs.estimate({ jobs: 1, length: 63 })).toBeGreaterThan(600)
  })

  test("of plain passes are doubted once they are old, until one more is measured", () => {
    const costs = record(record(new StepCosts(), ONE, 70, 70, 70), FOUR, ...Array(40).fill(90))
    expect(costs.estimate(ONE)).toBeCloseTo(50)
    expect(record(costs, ONE, 70).estimate(ONE)).toBe(70)
  })

  test("follow a line between two measured sizes", () => {
    const costs = record(record(new StepCosts(), FOUR, 10, 10, 10), SIXTEEN, 13, 13, 13)
    expect(costs.estimate({ jobs: 2, length: 3 })).toBe(11)
  })

  test("are forgotten in time, so that a shape which was slow is tried again", () => {
    const costs = record(new StepCosts(), FOUR, 90, 90, 90)
    expect(record(costs, ONE, ...Array(400).fill(10)).estimate(FOUR)).toBe(90)
    expect(record(costs, ONE, ...Array(200).fill(10)).estimate(FOUR)).toBeCloseTo(28.3, 1)
  })

  test("count a change of shape apart from the shape, also after a prefill", () => {
    const costs = new StepCosts()
    for (let round = 0; round < 15; round++) record(record(costs, ONE, 14, 14, 10), FOUR, 16, 16, 12)
    expect([costs.changeMs(FOUR), costs.changeMs(ONE)]).toEqual([0, expect.closeTo(8, 1)])
    costs.interrupt()
    expect(costs.changeMs(FOUR)).toBeCloseTo(8, 1)
    for (let round = 0; round < 3; round++) record(record(costs, ONE, 14), FOUR, 16)
    expect([costs.estimate(ONE), costs.estimate(FOUR)]).toEqual([
      expect.closeTo(10, 1),
      expect.closeTo(12, 1),
    ])
  })

  test("are not thrown off by a first pass that loads kernels", () => {
    const costs = record(new StepCosts(), ONE, 2000, 10, 10)
    expect(costs.settlingMs).toBe(10)
    expect(record(record(costs, FOUR, 10, 10, 10), ONE, 10, 10, 10).settlingMs).toBeLessThan(4)
  })
})
