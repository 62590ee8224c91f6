import { cpus } from "node:os"

/** The load is measured over this long. The system counts a core's time in steps of 10 ms. */
const WINDOW_MS = 400
/** Other programs may use this much of a core without it counting as taken. */
const TOLERATED_LOAD = 0.4

interface CpuTimes {
  atMs: number
  cores: number
  /** The CPU time of all programs, summed over all cores. */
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

/** Measures how many cores other programs leave free while a model is computing. */
export class FreeCores {
  #count = Number.POSITIVE_INFINITY
  #windowStart: CpuTimes
  #lastBatchEndMs = performance.now()

  constructor(private readonly read = readCpuTimes) {
    this.#windowStart = read()
  }

  /**
   * The number of free cores for the next batch. Load measured during a pause, such as an agent's tests between two
   * requests, has probably ended. So that measurement can raise the number, but never lowers it.
   */
  beforeBatch(): number {
    if (performance.now() - this.#lastBatchEndMs >= WINDOW_MS)
      this.#count = Math.max(this.#count, this.#measure())
    return this.#count
  }

  afterBatch(): void {
    this.#lastBatchEndMs = performance.now()
    if (this.#lastBatchEndMs - this.#windowStart.atMs >= WINDOW_MS) this.#count = this.#measure()
  }

  /** Ends the window, and starts the next. */
  #measure(): number {
    const [start, end] = [this.#windowStart, this.read()]
    this.#windowStart = end
    if (end.cores === 0) return Number.POSITIVE_INFINITY
    const taken = (end.busyMs - start.busyMs - (end.ownMs - start.ownMs)) / (end.atMs - start.atMs)
    return end.cores - Math.max(0, Math.ceil(taken - TOLERATED_LOAD))
  }
}
