import { getLlamaGpuTypes } from "node-llama-cpp"
import type { Hardware } from "../hardware.js"
import { startRuntime } from "../llama/runtime.js"

export async function detectHardware(): Promise<Hardware> {
  const { llama, mtmdFolder } = await startRuntime()
  const drivers = (await getLlamaGpuTypes("supported")).filter((kind) => kind !== false)
  const hardware = { release: llama.llamaCppRelease.release, drivers, readsImages: mtmdFolder !== undefined }
  if (!llama.gpu) return hardware
  const { total, unifiedSize } = await llama.getVramState()
  const unified = llama.gpu === "metal"
  // Except on a Mac, a GPU that shares the main memory is an integrated one, and too weak for a large model.
  const memory = unified ? total : total - unifiedSize
  return { ...hardware, gpu: { kind: llama.gpu, names: await llama.getGpuDeviceNames(), memory, unified } }
}
