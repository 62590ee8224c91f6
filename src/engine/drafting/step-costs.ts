/** A step in which `jobs` jobs decode, and `drafting` of them verify a draft of `length` tokens. */
export interface StepShape {
  jobs: number
  drafting: number
  length: number
}

/** A shape's cost is the least of its latest measurements, since noise only ever adds time. */
const SAMPLES = 3
/** A measurement counts for this many steps. Costs change with the length of the context, and the machine's load. */
const LIFETIME = 500
/** A measurement from more steps ago than this may have been taken under another load. */
const FRESH = 32

interface Measured {
  shape: StepShape
  samples: number[]
  /** The number of each sample's step. */
  steps: number[]
}

function sizeOf({ jobs, drafting, length }: StepShape): number {
  return jobs + drafting * length
}

function keyOf({ jobs, drafting, length }: StepShape): string {
  return `${jobs} ${drafting} ${length}`
}

/**
 * Measures what decoding steps take on this machine. A step of 8 tokens costs a GPU little more than a step of
 * one, and a CPU up to five times as much.
 */
export class StepCosts {
  #steps = 0
  readonly #measured = new Map<string, Measured>()

  record(shape: StepShape, ms: number): void {
    const step = ++this.#steps
    const { samples = [], steps = [] } = this.#measured.get(keyOf(shape)) ?? {}
    this.#measured.set(keyOf(shape), {
      shape,
      samples: [...samples, ms].slice(-SAMPLES),
      steps: [...steps, step].slice(-SAMPLES),
    })
    for (const [key, entry] of this.#measured)
      if (step - Math.max(...entry.steps) > LIFETIME) this.#measured.delete(key)
  }

  /** Whether a step of this many jobs without drafts has been measured often enough to compare others with. */
  hasBaseline(jobs: number): boolean {
    return this.#baseline(jobs)?.samples.length === SAMPLES
  }

  /** The median of the latest steps of this many jobs without drafts. */
  typical(jobs: number): number {
    const sorted = this.#baseline(jobs)?.samples.toSorted((a, b) => a - b) ?? []
    return sorted[Math.floor(sorted.length / 2)] ?? Number.POSITIVE_INFINITY
  }

  /** Whether all of those steps were recent. */
  isFresh(jobs: number): boolean {
    return this.#baseline(jobs)?.steps.every((step) => this.#steps - step < FRESH) ?? false
  }

  /**
   * In milliseconds. For a shape that has been measured only once or not at all, the guess is hopeful. So a
   * promising one gets tried, and one slow measurement does not rule it out.
   */
  estimate(shape: StepShape): number {
    const samples = this.#measured.get(keyOf(shape))?.samples ?? []
    return Math.min(...samples, samples.length > 1 ? Number.POSITIVE_INFINITY : this.#guess(shape))
  }

  /** The lowest line between a smaller step and a larger one. Past the largest, cost grows with the root of size. */
  #guess(shape: StepShape): number {
    const size = sizeOf(shape)
    const known = [...this.#measured.values()]
      .filter((entry) => entry.shape.jobs === shape.jobs)
      .map((entry) => ({ size: sizeOf(entry.shape), ms: Math.min(...entry.samples) }))
      .sort((a, b) => a.size - b.size)
    const [smaller, larger] = [known.filter((one) => one.size < size), known.filter((one) => one.size > size)]
    const largest = smaller.at(-1)
    if (largest && larger.length === 0) return largest.ms * Math.sqrt(size / largest.size)
    const lines = smaller.flatMap((from) =>
      larger.map((to) => from.ms + ((to.ms - from.ms) * (size - from.size)) / (to.size - from.size)),
    )
    return Math.min(...lines)
  }

  #baseline(jobs: number): Measured | undefined {
    return this.#measured.get(keyOf({ jobs, drafting: 0, length: 0 }))
  }
}
