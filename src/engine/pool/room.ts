import { availableMemory } from "../memory.js"
import type { PoolEntry, PooledModel } from "./pooled-model.js"

type LoadedModels = ReadonlyMap<PooledModel, PoolEntry>

/** A model needs about this many times the size of its weights, with its smallest useful context. */
const HEADROOM = 1.25

/** Whether a model is likely to fit beside those that are loaded. */
export function fitsBeside({ bytes, memoryBytes }: PooledModel, loaded: LoadedModels): boolean {
  const needed = memoryBytes ?? bytes * HEADROOM
  if (needed === 0) return true
  const taken = [...loaded.keys()].reduce((sum, other) => sum + (other.memoryBytes ?? other.bytes), 0)
  const onGpu = [...loaded.values()].flatMap(({ instance }) => instance.info.vram ?? [])
  const [first] = onGpu
  if (first && Number.isFinite(taken))
    return needed <= first.total - onGpu.reduce((sum, { used }) => sum + used, 0)
  // Weights are mapped from their files, so the system counts their memory as available.
  return needed <= availableMemory() - taken
}

/**
 * The model to evict: the least recently used, and an idle one if there is any. Among busy models, one that was
 * `chosen` before is chosen again. Otherwise the choice would alternate, and none would ever drain.
 */
export function chooseVictim(
  loaded: LoadedModels,
  chosen: ReadonlySet<PooledModel>,
): PooledModel | undefined {
  const [victim] = [...loaded]
    .filter(([model]) => !model.pinned)
    .map(([model, { leases, lastUsed }]) => ({
      model,
      lastUsed,
      rank: leases === 0 ? 0 : chosen.has(model) ? 1 : 2,
    }))
    .sort((a, b) => a.rank - b.rank || a.lastUsed - b.lastUsed)
  return victim?.model
}
