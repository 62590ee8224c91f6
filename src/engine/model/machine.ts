import { type Gpu, listGpus } from "../llama/devices.js"
import type { Runtime } from "../llama/runtime.js"
import { availableMemory, totalMemory } from "../memory.js"

const MIB = 2 ** 20
/** Free memory is rounded down to a multiple of this, so that small changes in it give the same plan. */
const GRAIN = 256 * MIB

/** The memory that one model may take. */
export interface Machine {
  /** A plan stays within each `budget`. Past the `limit`, a load would fail. */
  gpus: (Gpu & { budget: number; limit: number })[]
  ram: number
  /** Whether what a model takes of the GPU is also taken from the main memory. */
  sharesMemory: boolean
  isMac: boolean
}

const rounded = (bytes: number): number => Math.max(0, Math.floor(bytes / GRAIN) * GRAIN)

/** What a GPU keeps free: its driver takes memory for kernels and scratch space that no dry run shows. */
const gpuMargin = ({ total }: Gpu): number => 512 * MIB + total / 50

/**
 * The main memory that models may use: all but a quarter, or all but 6 GiB if that is more, which is left to other
 * programs.
 */
function spareMemory(): number {
  return totalMemory() - Math.min(totalMemory() / 4, 6144 * MIB)
}

/** With `asIfIdle` it ignores what is in use now, which for `doctor` may be the very model that it checks. */
export function measureMachine(
  { c, gpu: backend }: Runtime,
  { asIfIdle = false, heldBytes = 0 } = {},
): Machine {
  const isMac = backend === "metal"
  const gpus = listGpus(c)
  // An integrated GPU with more than all the main memory has had its own set aside by the firmware.
  const sharesMemory = isMac || gpus.some(({ isIntegrated, total }) => isIntegrated && total <= totalMemory())
  // macOS does not say what is free, and makes room by compressing other programs' memory.
  const ram = rounded(isMac || asIfIdle ? spareMemory() - heldBytes : availableMemory())
  function withBudget(gpu: Gpu): Machine["gpus"][number] {
    const limit = asIfIdle ? gpu.total : gpu.free
    const budget = rounded(limit - gpuMargin(gpu))
    return { ...gpu, limit, budget: sharesMemory ? Math.min(budget, ram) : budget }
  }
  return { gpus: gpus.map(withBudget), ram, sharesMemory, isMac }
}
