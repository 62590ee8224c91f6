import type { LocalModelConfig } from "../../config/schema.js"
import { AGENT_CONTEXT } from "../../models/context-sizes.js"

/** How a model's context is laid out. */
export interface ContextShape {
  /** The window: the most tokens of one sequence. */
  contextSize: number
  /** The tokens of all sequences together. A prefix that several have in common counts once. */
  capacity: number
  sequences: number
  /** How many draft tokens a recurrent state can undo. Each snapshot costs a copy of every sequence's state. */
  snapshots: number
  batchSize: number
}

/** Whether there is memory for a shape. Each answer takes llama.cpp 10 to 20 ms for a large model. */
export type Fits = (shape: ContextShape) => Promise<boolean>

export const BASE_BATCH = 512
const SMALLEST_WINDOW = 2048
const LARGEST_WINDOW = 131_072
/** Sizes go in steps, so that a little more or less free memory gives the same plan. */
const STEPS = { window: 4096, capacity: 8192 }
/** Unless `parallel` asks for more, the KV cache holds no more than this many windows, nor this many tokens. */
const USUAL_WINDOWS = 4
const LARGEST_CAPACITY = { cpu: 131_072, gpu: 262_144 }

export function withWindow(shape: ContextShape, contextSize: number): ContextShape {
  return { ...shape, contextSize, capacity: contextSize }
}

function isAtLeast(shape: ContextShape, other: ContextShape): boolean {
  return (["capacity", "sequences", "snapshots", "batchSize"] as const).every(
    (key) => shape[key] >= other[key],
  )
}

/**
 * Binary search for the largest of some ascending shapes that fits. Most often that is the last or none, so the ends
 * are tried first.
 */
async function largestThatFits(shapes: ContextShape[], fits: Fits): Promise<ContextShape | undefined> {
  let [fitting, tooLarge] = [-1, shapes.length]
  const firstTries = [shapes.length - 1, 0]
  while (tooLarge - fitting > 1) {
    const index = firstTries.shift() ?? Math.floor((fitting + tooLarge) / 2)
    if (await fits(shapes[index] as ContextShape)) fitting = index
    else tooLarge = index
  }
  return shapes[fitting]
}

/** The numbers after `from`, a `step` apart, up to and including `to`. */
function stepsTo(from: number, to: number, step: number): number[] {
  const length = Math.max(0, Math.ceil((to - from) / step))
  return Array.from({ length }, (_, index) => Math.min(to, from + (index + 1) * step))
}

/** The shape with the longest window that fits, up to its own. If none does, it has the smallest window. */
export async function shrinkWindow(shape: ContextShape, fits: Fits): Promise<ContextShape> {
  const shapes = stepsTo(0, shape.contextSize, STEPS.window).map((window) => withWindow(shape, window))
  const smallest = withWindow(shape, Math.min(SMALLEST_WINDOW, shape.contextSize))
  return (await largestThatFits(shapes, fits)) ?? smallest
}

export interface Growth {
  /** Values that the configuration sets are not changed. */
  config: Pick<LocalModelConfig, "context" | "parallel" | "micro_batch">
  trainedContext: number
  onGpu: boolean
  wantsSnapshots: boolean
}

async function growInOrder(base: ContextShape, growth: Growth, fits: Fits): Promise<ContextShape> {
  const { config, trainedContext, onGpu, wantsSnapshots } = growth
  let shape = base
  async function raise(key: keyof ContextShape, most: number, step = 1): Promise<void> {
    const shapes = stepsTo(shape[key], most, step)
      .map((value) => ({ ...shape, [key]: value }))
      .map((larger) => ({ ...larger, capacity: Math.max(larger.capacity, larger.contextSize) }))
    shape = (await largestThatFits(shapes, fits)) ?? shape
  }
  const raiseSnapshots = (most: number) => raise("snapshots", wantsSnapshots ? most : 0)
  const raiseSequences = (most: number) => raise("sequences", config.parallel ?? most)

  await raiseSnapshots(3)
  await raiseSequences(4)
  await raiseSnapshots(7)
  if (onGpu) await raise("batchSize", config.micro_batch ?? 2048, BASE_BATCH)
  await raiseSequences(8)
  await raiseSnapshots(15)
  await raise("contextSize", config.context ?? Math.min(trainedContext, LARGEST_WINDOW), AGENT_CONTEXT)
  const windows = Math.min(USUAL_WINDOWS, shape.sequences)
  const usualCapacity = Math.min(windows * shape.contextSize, LARGEST_CAPACITY[onGpu ? "gpu" : "cpu"])
  await raise(
    "capacity",
    config.parallel ? config.parallel * shape.contextSize : usualCapacity,
    STEPS.capacity,
  )
  if (onGpu) await raiseSnapshots(31)
  return shape
}

/** Spends the memory that `base` leaves free, first on what gains the most speed or room per byte. */
export async function growShape(base: ContextShape, growth: Growth, fits: Fits): Promise<ContextShape> {
  const largest = await growInOrder(base, growth, async () => true)
  if (await fits(largest)) return largest
  const tooLarge: ContextShape[] = []
  return growInOrder(base, growth, async (shape) => {
    if (tooLarge.some((other) => isAtLeast(shape, other))) return false
    if (await fits(shape)) return true
    tooLarge.push(shape)
    return false
  })
}
