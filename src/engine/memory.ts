import { freemem, platform, totalmem } from "node:os"

/** All the main memory that this process may use, which a container can limit. */
export function totalMemory(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY)
}

/** What could be used now. macOS counts its file cache as taken, so there it is a share of the whole. */
export function availableMemory(): number {
  return Math.min(totalMemory(), platform() === "darwin" ? totalmem() * 0.6 : freemem())
}
