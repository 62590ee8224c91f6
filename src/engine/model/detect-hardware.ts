import type { Hardware } from "../hardware.js"
import { listGpus } from "../llama/devices.js"
import { startRuntime } from "../llama/runtime.js"

export async function detectHardware(pulled: string | null): Promise<Hardware> {
  const {
    c,
    folder,
    mtmdFolder,
    gpu: kind,
    gpuModule,
    faults,
  } = await startRuntime(undefined, pulled ?? undefined)
  const hardware = { folder, readsImages: mtmdFolder !== undefined, faults }
  if (!kind) return hardware
  const gpus = listGpus(c)
  // Except on a Mac, a GPU that shares the main memory is too weak for a large model.
  const memory = gpus.reduce((sum, { total, isIntegrated }) => sum + (isIntegrated ? 0 : total), 0)
  const names = gpus.map(({ name }) => name)
  return { ...hardware, gpu: { kind, names, memory, unified: kind === "metal", module: gpuModule } }
}
