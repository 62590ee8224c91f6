import { freemem, platform, totalmem } from "node:os"
import { ProxyError } from "../../adapters/internal/errors.js"

/** The advice for a model that does not fit. */
export const HOW_TO_SHRINK =
  'Lower its context or parallel, set kv_type = "q8_0", or take a smaller quantisation.'

/** All the main memory that this process may use, which a container can limit. */
export function totalMemory(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY)
}

/** The main memory that is free now. macOS counts its file cache as used, so there it is a share of the total. */
export function availableMemory(): number {
  return Math.min(totalMemory(), platform() === "darwin" ? totalmem() * 0.6 : freemem())
}

/** Whether a model failed to load because it did not fit. */
export function isOutOfMemory(error: unknown): boolean {
  return error instanceof ProxyError && error.details.code === "out_of_memory"
}
