import fc from "fast-check"
import { expect, test } from "vitest"
import { bytesFor, planMemory } from "../../../src/engine/model/plan-memory.js"

const [K, MB, GB] = [1024, 2 ** 20, 2 ** 30]

/** A hybrid model on a discrete GPU, with about the costs of one of 27 billion parameters. */
const HYBRID = {
  trainedContext: 256 * K,
  onGpu: true,
  wantsSnapshots: true,
  costs: { token: { ram: 0, vram: 64 * K }, state: { ram: 0, vram: 150 * MB }, batchToken: 400 * K },
  fixedBytes: 256 * MB,
  free: { ram: 64 * GB, vram: 200 * GB },
  sharesMemory: false,
}
const ON_CPU = {
  ...HYBRID,
  onGpu: false,
  costs: { ...HYBRID.costs, token: { ram: 64 * K, vram: 0 }, state: { ram: 150 * MB, vram: 0 } },
  free: { ram: 200 * GB, vram: 0 },
}

const planOf = (context, capacity, sequences, snapshots, batchSize) => ({
  contextSize: context * K,
  capacity: capacity * K,
  sequences,
  snapshots,
  batchSize,
})

test.each([
  ["a window for an agent", planOf(64, 64, 1, 0, 512)],
  ["a few snapshots", planOf(64, 64, 1, 3, 512)],
  ["four sequences", planOf(64, 64, 4, 3, 512)],
  ["more snapshots", planOf(64, 64, 4, 7, 512)],
  ["a larger batch", planOf(64, 64, 4, 7, 2048)],
  ["eight sequences", planOf(64, 64, 8, 7, 2048)],
  ["still more snapshots", planOf(64, 64, 8, 15, 2048)],
  ["a longer window", planOf(128, 128, 8, 15, 2048)],
  ["room for several windows", planOf(128, 256, 8, 15, 2048)],
  ["the last snapshots", planOf(128, 256, 8, 31, 2048)],
])("in the order of these cases, memory goes to %s", (_, plan) => {
  const { vram } = bytesFor(plan, HYBRID)
  expect(planMemory({ ...HYBRID, free: { ...HYBRID.free, vram } })).toEqual(plan)
})

test.each([
  ["a CPU keeps the small batch", ON_CPU, planOf(128, 128, 8, 15, 512)],
  ["a model that needs no snapshots gets none", { wantsSnapshots: false }, planOf(128, 256, 8, 0, 2048)],
  ["a short model gets four of its windows", { trainedContext: 8 * K }, planOf(8, 32, 8, 31, 2048)],
  ["each configured sequence gets a window", { sequences: 6 }, planOf(128, 768, 6, 31, 2048)],
  [
    "the window shrinks if one does not fit",
    { free: { ram: 64 * GB, vram: 3.7 * GB } },
    planOf(48, 48, 1, 0, 512),
  ],
  ["the window has a least size", { free: { ram: 0, vram: -GB } }, planOf(2, 2, 1, 0, 512)],
  ["checkpoints need main memory", { free: { ram: 2.5 * GB, vram: 200 * GB } }, { sequences: 2 }],
  [
    "a GPU without memory of its own takes the main memory",
    { sharesMemory: true, free: { ram: 4.6 * GB, vram: 200 * GB } },
    planOf(48, 48, 1, 0, 512),
  ],
])("%s", (_, changes, expected) => {
  expect(planMemory({ ...HYBRID, ...changes })).toMatchObject(expected)
})

test("a plan takes its cache, its states, their checkpoints and a batch's working memory", () => {
  const plan = planOf(16, 32, 2, 3, 512)
  const [cache, states, checkpoints, mask, working] = [2 * GB, 1200 * MB, 1800 * MB, 32 * MB, 456 * MB]
  expect(bytesFor(plan, HYBRID)).toEqual({ ram: checkpoints + mask, vram: cache + states + working + mask })
  expect(bytesFor(plan, ON_CPU)).toEqual({ ram: cache + states + checkpoints + working + mask, vram: 0 })
})

test("any plan keeps what is configured, and fits unless not even the least one does", () => {
  const gigabytes = fc.nat(600).map((tenths) => (tenths * GB) / 10)
  const changes = fc.record({
    trainedContext: fc.constantFrom(512, 4 * K, 40_000, 1024 * K),
    contextSize: fc.constantFrom(undefined, undefined, 1000, 200_000),
    sequences: fc.constantFrom(undefined, undefined, 1, 12),
    wantsSnapshots: fc.boolean(),
    sharesMemory: fc.boolean(),
    free: fc.record({ ram: gigabytes, vram: gigabytes }),
  })
  const property = fc.property(fc.constantFrom(HYBRID, ON_CPU), changes, (model, changed) => {
    const inputs = { ...model, ...changed }
    const { contextSize, sequences, trainedContext, free } = inputs
    const plan = planMemory(inputs)
    const { ram, vram } = bytesFor(plan, inputs)
    const least = contextSize ?? Math.min(2 * K, trainedContext)
    if (ram + (inputs.sharesMemory ? vram : 0) > free.ram || vram > free.vram)
      expect(plan).toEqual(planOf(least / K, least / K, sequences ?? 1, 0, 512))
    expect([plan.contextSize, plan.sequences]).toEqual([
      contextSize ?? plan.contextSize,
      sequences ?? plan.sequences,
    ])
    expect(plan.contextSize).toBeLessThanOrEqual(Math.min(plan.capacity, contextSize ?? trainedContext))
  })
  fc.assert(property, { seed: 1, numRuns: 500 })
})

test("no memory goes to cells that the sequences could never fill", () => {
  const cheapTokens = { ...HYBRID.costs, token: { ram: 0, vram: K } }
  const plan = planMemory({
    ...HYBRID,
    trainedContext: 8 * K,
    costs: cheapTokens,
    free: { ram: 1.2 * GB, vram: 200 * GB },
  })
  expect([plan.sequences, plan.capacity]).toEqual([1, 8 * K])
})
