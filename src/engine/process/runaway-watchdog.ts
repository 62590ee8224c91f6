import { Worker } from "node:worker_threads"
import { builtFile } from "../../built.js"
import { LANE_FIELDS, LANES, type Lane } from "./runaway-lanes.js"

/**
 * Ends this process when one call's work runs away, and tells the server which call that was. Native code cannot
 * be interrupted in any other way. The watching is done by a thread, since the work may block the event loop.
 */
export class RunawayWatchdog {
  readonly #shared = new Int32Array(new SharedArrayBuffer(LANES.length * LANE_FIELDS * 4))
  #count = 0

  constructor() {
    new Worker(builtFile("runaway-watchdog.mjs"), { workerData: this.#shared }).unref()
  }

  /** Watches a call's work until the function that this returns is called. */
  watch(lane: Lane, callId: number): () => void {
    const at = LANES.findIndex(({ name }) => name === lane) * LANE_FIELDS
    this.#count = (this.#count % 2 ** 30) + 1
    Atomics.store(this.#shared, at + 1, callId)
    Atomics.store(this.#shared, at, this.#count)
    return () => void Atomics.store(this.#shared, at, 0)
  }
}
