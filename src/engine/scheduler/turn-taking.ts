import { type StepCosts, TIMING_NOISE } from "../drafting/step-costs.js"

/**
 * If batched and separate passes are within timing noise, the slower is measured again after this many passes. The wait
 * doubles each time.
 */
const RETRY_PASSES = { first: 32, most: 256 }

/**
 * On some CPUs a pass of two tokens takes longer than two passes of one. Decoding jobs then take turns, one job a step.
 */
export class TurnTaking {
  #turns = 0
  #retryPasses = RETRY_PASSES.first
  #isRetrying = false

  constructor(private readonly costs: StepCosts) {}

  /** All the jobs, or the one whose turn it is. */
  jobsOfStep<Job>(jobs: readonly Job[]): readonly Job[] {
    if (!this.#stepsApart(jobs.length)) return jobs
    this.#turns++
    return [jobs[this.#turns % jobs.length] as Job]
  }

  /**
   * Whether a pass for each job is quicker than one batched pass. The batched pass is measured first, and then single
   * ones.
   */
  #stepsApart(jobs: number): boolean {
    const { costs } = this
    if (jobs < 2 || !costs.hasBaseline(jobs)) return false
    if (!costs.hasBaseline(1)) return true
    const [apart, together] = [jobs * costs.typical(1), costs.typical(jobs)]
    const isClose = Math.max(apart, together) < TIMING_NOISE * Math.min(apart, together)
    const isQuickerApart = apart < together
    const retriesSlower = isClose && costs.ageOf(isQuickerApart ? jobs : 1) >= this.#retryPasses
    if (this.#isRetrying && !retriesSlower)
      this.#retryPasses = Math.min(2 * this.#retryPasses, RETRY_PASSES.most)
    this.#isRetrying = retriesSlower
    return retriesSlower ? !isQuickerApart : isQuickerApart
  }
}
