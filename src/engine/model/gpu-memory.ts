import type { Llama } from "node-llama-cpp"

export interface GpuMemory {
  total: number
  free: number
  /** Whether what a model takes of it is also taken from the main memory. */
  shared: boolean
}

/**
 * The memory of the GPUs that a model runs on. node-llama-cpp adds up every GPU, but llama.cpp leaves an
 * integrated one unused if there is a discrete one.
 */
export async function gpuMemory(llama: Llama): Promise<GpuMemory> {
  const { total, free, unifiedSize } = await llama.getVramState()
  const discrete = total - unifiedSize
  if (unifiedSize === 0 || discrete === 0) return { total, free, shared: unifiedSize > 0 }
  // The sum does not say which GPU's memory is in use, so all of that is taken to be the discrete one's.
  return { total: discrete, free: Math.max(0, discrete - (total - free)), shared: false }
}

/** Makes node-llama-cpp plan a model's layers for that memory too. */
export async function ignoreUnusedGpu(llama: Llama): Promise<void> {
  const [{ total: all }, { total }] = await Promise.all([llama.getVramState(), gpuMemory(llama)])
  if (total < all) await llama.setVramCap(Math.max(0, total - llama.vramPaddingSize))
}
