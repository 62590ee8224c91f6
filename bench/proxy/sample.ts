import { setTimeout as sleep } from "node:timers/promises"
import { cpuMicroseconds, median } from "../figures.js"
import { type Ask, keepAsking } from "./load.js"

/** A process, and the request whose cost to it is measured. */
export interface Entrant {
  id: number
  ask: Ask
}

export interface Sampling {
  rounds: number
  sampleMs: number
  /** Time for the compilers, as a number of samples. */
  warmUps: number
  together: number
}

/** For each request: microseconds of CPU, and its time. `rate` is in requests a second. */
export type Cost = Record<"cpu" | "ms" | "rate", number>

async function sample({ id, ask }: Entrant, { sampleMs, together }: Sampling): Promise<Cost> {
  const [cpu, began] = [cpuMicroseconds(id), performance.now()]
  const times = await keepAsking(ask, together, sampleMs)
  const rate = (times.length * 1000) / (performance.now() - began)
  // What it does after the last reply, such as logging, is its cost too.
  await sleep(60)
  return { cpu: (cpuMicroseconds(id) - cpu) / times.length, ms: median(times), rate }
}

/** The entrants take turns, and each gets the medians of its samples. */
export async function measure(entrants: Entrant[], sampling: Sampling): Promise<Cost[]> {
  const { rounds, sampleMs, warmUps, together } = sampling
  const samples = new Map(entrants.map((entrant) => [entrant, [] as Cost[]]))
  // In turns too, because V8 drops compiled code in a process that has been idle for a while.
  for (let round = 0; round < warmUps; round++)
    for (const { ask } of entrants) await keepAsking(ask, together, sampleMs)
  for (let round = 0; round < rounds; round++) {
    for (const entrant of round % 2 ? entrants.toReversed() : entrants)
      samples.get(entrant)?.push(await sample(entrant, sampling))
  }
  return [...samples.values()].map((costs) => ({
    cpu: median(costs.map(({ cpu }) => cpu)),
    ms: median(costs.map(({ ms }) => ms)),
    rate: median(costs.map(({ rate }) => rate)),
  }))
}
