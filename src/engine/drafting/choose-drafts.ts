import type { StepCosts } from "./step-costs.js"

/** With the token before them, these make batches of the sizes that kernels are quickest at. */
const LENGTHS = [1, 2, 3, 7, 11, 15, 23, 31, 63]
export const MAX_DRAFT = Math.max(...LENGTHS)

/** A draft must promise this much more speed than none, since both the chances and the costs are estimates. */
const MARGIN = 1.05

export interface DraftLimits {
  batchSize: number
  /** A rejected token makes the model evaluate the accepted ones again, as a hybrid model must. */
  replays: boolean
}

/**
 * How many tokens each job should draft in the next step. `chances` has a list for each job, as `Drafter` gives it.
 * The jobs that draft all take one length, because llama.cpp evaluates sequences of unequal lengths apart.
 *
 * A longer step slows the jobs that gain nothing from it. So the choice is the best geometric mean of the jobs'
 * speeds, and not the best sum: one job may not double its speed by more than halving another's.
 */
export function chooseDrafts(chances: readonly number[][], costs: StepCosts, limits: DraftLimits): number[] {
  const jobs = chances.length
  let best = {
    length: 0,
    chosen: new Set<number>(),
    speed: MARGIN / costs.estimate({ jobs, drafting: 0, length: 0 }),
  }
  for (const length of costs.hasBaseline(jobs) ? LENGTHS : []) {
    const candidates = chances
      .flatMap((list, job) => {
        const tokens = list.slice(0, length).reduce((sum, chance) => sum + chance, 1)
        return list.length >= length ? [{ job, tokens, allRight: list[length - 1] ?? 0 }] : []
      })
      .sort((a, b) => b.tokens - a.tokens)
    let [product, replays] = [1, 0]
    for (const [at, { tokens, allRight }] of candidates.entries()) {
      const drafting = at + 1
      if (jobs + drafting * length > limits.batchSize) break
      product *= tokens
      if (limits.replays) replays += 1 - allRight
      const speed = product ** (1 / jobs) / (costs.estimate({ jobs, drafting, length }) * (1 + replays))
      if (speed > best.speed)
        best = { length, chosen: new Set(candidates.slice(0, drafting).map(({ job }) => job)), speed }
    }
  }
  return chances.map((_, job) => (best.chosen.has(job) ? best.length : 0))
}
