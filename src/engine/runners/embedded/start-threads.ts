import { availableParallelism, cpus } from "node:os"
import type { LocalModelConfig } from "../../../config/schema.js"
import { CpuThreads } from "../../llama/threads.js"
import type { LoadedModel } from "../../model/load.js"

/** The load is measured over this long. The system counts a core's time in steps of 10 ms. */
const WINDOW_MS = 400
/** A longer window was mostly idle time, and says little about the load now. */
const STALE_MS = 10_000
/** Other programs may use this much of a core without it counting as taken. */
const TOLERATED_LOAD = 0.4

export interface CpuTimes {
  atMs: number
  cores: number
  /** The time that all programs have had, on all cores together. */
  busyMs: number
  ownMs: number
}

function readCpuTimes(): CpuTimes {
  const cores = cpus()
  const { user, system } = process.cpuUsage()
  return {
    atMs: performance.now(),
    cores: cores.length,
    // Programs of low priority give way at once, so their time is left out.
    busyMs: cores.reduce((sum, { times }) => sum + times.user + times.sys, 0),
    ownMs: (user + system) / 1000,
  }
}

/** Returns a function that says how many cores other programs have left free of late. */
export function watchFreeCores(read = readCpuTimes): () => number {
  let last = read()
  let free = Number.POSITIVE_INFINITY
  return () => {
    if (performance.now() - last.atMs < WINDOW_MS) return free
    const now = read()
    const elapsedMs = now.atMs - last.atMs
    const taken = (now.busyMs - last.busyMs - (now.ownMs - last.ownMs)) / elapsedMs
    if (now.cores > 0 && elapsedMs < STALE_MS)
      free = now.cores - Math.max(0, Math.ceil(taken - TOLERATED_LOAD))
    last = now
    return free
  }
}

export function isAllOnGpu({ file, gpuLayers }: LoadedModel): boolean {
  return gpuLayers >= file.insights.totalLayers
}

/** Unless the configuration fixes their number: one for each physical core that this process may use and finds free. */
export function startThreads(model: LoadedModel, { threads }: LocalModelConfig): CpuThreads {
  const { llama, c } = model.file.runtime
  if (threads) return new CpuThreads(c, threads)
  // The CPU then only looks up each token's embedding, and idle threads would spin.
  if (isAllOnGpu(model)) return new CpuThreads(c, 1)
  return new CpuThreads(
    c,
    Math.max(1, Math.min(llama.cpuMathCores, availableParallelism())),
    watchFreeCores(),
  )
}
