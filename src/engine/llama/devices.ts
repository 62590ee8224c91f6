import type { Library } from "./library.js"
import { CONSTANTS, type Pointer } from "./structs.js"

export interface Gpu {
  device: Pointer<"ggml_backend_device">
  name: string
  /** Whether it is built into the processor, and has no memory of its own. Metal does not say this of a Mac's. */
  isIntegrated: boolean
  total: number
  free: number
}

/** The GPUs that a model runs on, with their memory now. llama.cpp uses an integrated one only if there is no other. */
export function listGpus(c: Library): Gpu[] {
  const devices = Array.from({ length: c.ggml_backend_dev_count() }, (_, index) =>
    c.ggml_backend_dev_get(index),
  )
  const ofType = (type: number) => devices.filter((device) => c.ggml_backend_dev_type(device) === type)
  const discrete = ofType(CONSTANTS.GGML_BACKEND_DEVICE_TYPE_GPU)
  const isIntegrated = discrete.length === 0
  return (isIntegrated ? ofType(CONSTANTS.GGML_BACKEND_DEVICE_TYPE_IGPU) : discrete).map((device) => {
    const [free, total] = [new BigUint64Array(1), new BigUint64Array(1)]
    c.ggml_backend_dev_memory(device, free, total)
    const name = c.ggml_backend_dev_description(device)
    return { device, name, isIntegrated, total: Number(total[0]), free: Number(free[0]) }
  })
}
