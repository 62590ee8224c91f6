import { writeSync } from "node:fs"
import { workerData } from "node:worker_threads"
import { LANE_FIELDS, LANES, RUNAWAY_FD } from "./runaway-lanes.js"

// The entry point of the watchdog's thread. It counts ticks and reads no clock, so that a laptop's sleep is not
// taken for a call that has run away.

const TICK_MS = 500
const shared = workerData as Int32Array
let [lastWork, ticks] = [0, 0]

setInterval(() => {
  const busy = LANES.findIndex((_, lane) => Atomics.load(shared, lane * LANE_FIELDS) !== 0)
  const lane = LANES[busy]
  if (!lane) return
  const work = Atomics.load(shared, busy * LANE_FIELDS)
  ticks = work === lastWork ? ticks + 1 : 0
  lastWork = work
  if (ticks * TICK_MS < lane.limitSeconds * 1000) return
  writeSync(RUNAWAY_FD, String(Atomics.load(shared, busy * LANE_FIELDS + 1)))
  process.kill(process.pid, "SIGKILL")
}, TICK_MS)
