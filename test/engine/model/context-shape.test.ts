import fc from "fast-check"
import { expect, test, vi } from "vitest"
import { growShape, shrinkWindow } from "../../../src/engine/model/context-shape.js"

const [K, MB] = [1024, 2 ** 20]
const HYBRID = { config: {}, trainedContext: 256 * K, onGpu: true, wantsSnapshots: true }

const shapeOf = (context, capacity, sequences, snapshots, batchSize) => ({
  contextSize: context * K,
  capacity: capacity * K,
  sequences,
  snapshots,
  batchSize,
})
const BASE = shapeOf(64, 64, 1, 0, 512)

/** About what a hybrid model of 27 billion parameters takes. */
const bytesOf = ({ capacity, sequences, snapshots, batchSize }) =>
  64 * K * capacity + 150 * MB * sequences * (1 + snapshots) + 400 * K * batchSize
const within = (bytes) => async (shape) => bytesOf(shape) <= bytes

test.each([
  ["nothing", BASE],
  ["a few snapshots", shapeOf(64, 64, 1, 3, 512)],
  ["four sequences", shapeOf(64, 64, 4, 3, 512)],
  ["more snapshots", shapeOf(64, 64, 4, 7, 512)],
  ["a larger batch", shapeOf(64, 64, 4, 7, 2048)],
  ["eight sequences", shapeOf(64, 64, 8, 7, 2048)],
  ["still more snapshots", shapeOf(64, 64, 8, 15, 2048)],
  ["a longer window", shapeOf(128, 128, 8, 15, 2048)],
  ["room for several windows", shapeOf(128, 256, 8, 15, 2048)],
  ["the last snapshots", shapeOf(128, 256, 8, 31, 2048)],
])("in the order of these cases, spare memory goes to %s", async (_, shape) => {
  expect(await growShape(BASE, HYBRID, within(bytesOf(shape)))).toEqual(shape)
})

test.each([
  ["a CPU keeps the small batch", BASE, { onGpu: false }, shapeOf(128, 128, 8, 15, 512)],
  [
    "a model that needs no snapshots gets none",
    BASE,
    { wantsSnapshots: false },
    shapeOf(128, 256, 8, 0, 2048),
  ],
  [
    "a short model gets four windows",
    shapeOf(8, 8, 1, 0, 512),
    { trainedContext: 8 * K },
    shapeOf(8, 32, 8, 31, 2048),
  ],
  [
    "what is configured is kept, and each sequence gets a window",
    shapeOf(64, 64, 6, 0, 256),
    { config: { context: 64 * K, parallel: 6, micro_batch: 256 } },
    shapeOf(64, 384, 6, 31, 256),
  ],
])("with memory to spare, %s, and llama.cpp is asked once", async (_, base, changes, expected) => {
  const fits = vi.fn(async () => true)
  expect(await growShape(base, { ...HYBRID, ...changes }, fits)).toEqual(expected)
  expect(fits).toHaveBeenCalledTimes(1)
})

test("a grown shape fits, has no cells that it could never fill, and takes few dry runs", async () => {
  const property = fc.asyncProperty(fc.nat(60_000), async (spare) => {
    const bytes = bytesOf(BASE) + spare * MB
    const fits = vi.fn(within(bytes))
    const shape = await growShape(BASE, HYBRID, fits)
    expect(bytesOf(shape)).toBeLessThanOrEqual(bytes)
    expect(shape.capacity).toBeGreaterThanOrEqual(shape.contextSize)
    expect(shape.capacity).toBeLessThanOrEqual(shape.sequences * shape.contextSize)
    expect(fits.mock.calls.length).toBeLessThanOrEqual(20)
  })
  await fc.assert(property, { seed: 1, numRuns: 300 })
})

test("a window shrinks in steps of 4,096 tokens, and to no less than 2,048", async () => {
  const windowIn = async (bytes) => (await shrinkWindow(BASE, within(bytes))).contextSize
  expect(await windowIn(bytesOf(BASE))).toBe(64 * K)
  expect(await windowIn(bytesOf(shapeOf(51, 51, 1, 0, 512)))).toBe(48 * K)
  expect(await windowIn(0)).toBe(2 * K)
})
