import { AGENT_CONTEXT, CODING_CONTEXT } from "../../models/context-sizes.js"
import { MAX_CHECKPOINTS } from "../cache/slot.js"
import type { Bytes, ContextCosts } from "./context-bytes.js"

/** How a model's context is laid out. */
export interface MemoryPlan {
  /** The most tokens of one sequence. */
  contextSize: number
  /** The tokens of all sequences together. A prefix that several have in common counts once. */
  capacity: number
  sequences: number
  /** How many tokens of a draft a recurrent state can take back. Each costs a copy of every sequence's state. */
  snapshots: number
  batchSize: number
}

export interface PlanInputs {
  trainedContext: number
  /** These two are set where the configuration gives them, and are then kept. */
  contextSize?: number
  sequences?: number
  onGpu: boolean
  wantsSnapshots: boolean
  costs: ContextCosts
  /** What the context takes whatever its shape, such as room for logits. */
  fixedBytes: number
  free: Bytes
  /** Set where the GPU has no memory of its own. */
  sharesMemory: boolean
}

const SMALLEST_CONTEXT = 2048
const LARGEST_CONTEXT = 131_072
const BASE_BATCH = 512
/** Unless `parallel` asks for more, the KV cache holds no more than this many windows, nor this many tokens. */
const USUAL_WINDOWS = 4
const LARGEST_CAPACITY = { cpu: 131_072, gpu: 262_144 }

export function bytesFor(plan: MemoryPlan, { costs, fixedBytes, onGpu }: PlanInputs): Bytes {
  const { token, state, batchToken } = costs
  const states = plan.sequences * (1 + plan.snapshots)
  // The attention mask has a 16-bit float for each pair of a batch's token and a cached one.
  const mask = 2 * plan.batchSize * plan.capacity
  const working = fixedBytes + plan.batchSize * batchToken + mask
  const checkpoints = plan.sequences * MAX_CHECKPOINTS * (state.ram + state.vram)
  return {
    ram: plan.capacity * token.ram + states * state.ram + checkpoints + (onGpu ? mask : working),
    vram: plan.capacity * token.vram + states * state.vram + (onGpu ? working : 0),
  }
}

/**
 * Shares out the memory that the weights have left. It goes first to one window that suits any coding agent, and
 * then to whatever gains most for its size.
 */
export function planMemory(inputs: PlanInputs): MemoryPlan {
  const { trainedContext, onGpu, free } = inputs
  function fits(candidate: MemoryPlan): boolean {
    const { ram, vram } = bytesFor(candidate, inputs)
    return ram + (inputs.sharesMemory ? vram : 0) <= free.ram && vram <= Math.max(0, free.vram)
  }
  const windowOf = (contextSize: number) => ({ contextSize, capacity: contextSize })
  let plan: MemoryPlan = {
    ...windowOf(inputs.contextSize ?? Math.min(trainedContext, CODING_CONTEXT)),
    sequences: inputs.sequences ?? 1,
    snapshots: 0,
    batchSize: BASE_BATCH,
  }
  while (!inputs.contextSize && plan.contextSize > SMALLEST_CONTEXT && !fits(plan)) {
    const smaller = Math.floor((plan.contextSize * 0.75) / 256) * 256
    plan = { ...plan, ...windowOf(Math.max(SMALLEST_CONTEXT, smaller)) }
  }

  /** Raises one figure towards `most`, a `step` at a time, for as long as that fits. */
  function raise(key: keyof MemoryPlan, most: number, step: number): void {
    while (plan[key] < most) {
      const larger = { ...plan, [key]: Math.min(most, plan[key] + step) }
      larger.capacity = Math.max(larger.capacity, larger.contextSize)
      if (!fits(larger)) return
      plan = larger
    }
  }
  const raiseSnapshots = (most: number): void => raise("snapshots", inputs.wantsSnapshots ? most : 0, 1)
  const raiseSequences = (most: number): void => raise("sequences", inputs.sequences ?? most, 1)

  raiseSnapshots(3)
  raiseSequences(4)
  raiseSnapshots(7)
  if (onGpu) raise("batchSize", 2048, BASE_BATCH)
  raiseSequences(8)
  raiseSnapshots(15)
  raise("contextSize", inputs.contextSize ?? Math.min(trainedContext, LARGEST_CONTEXT), AGENT_CONTEXT)
  const windows = Math.min(USUAL_WINDOWS, plan.sequences)
  const usualCapacity = Math.min(windows * plan.contextSize, LARGEST_CAPACITY[onGpu ? "gpu" : "cpu"])
  raise("capacity", inputs.sequences ? inputs.sequences * plan.contextSize : usualCapacity, SMALLEST_CONTEXT)
  if (onGpu) raiseSnapshots(31)
  return plan
}
