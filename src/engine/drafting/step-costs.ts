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
  readonly #measured = new Map<string, { shape: StepShape; samples: number[]; step: number }>()

  record(shape: StepShape, ms: number): void {
    const step = ++this.#steps
    const earlier = this.#measured.get(keyOf(shape))?.samples ?? []
    this.#measured.set(keyOf(shape), { shape, samples: [...earlier, ms].slice(-SAMPLES), step })
    for (const [key, entry] of this.#measured) if (step - entry.step > LIFETIME) this.#measured.delete(key)
  }

  /** Whether a step of this many jobs without drafts has been measured often enough to compare others with. */
  hasBaseline(jobs: number): boolean {
    return this.#baseline(jobs).length === SAMPLES
  }

  /** The longest of the latest steps of this many jobs without drafts. */
  slowest(jobs: number): number {
    return Math.max(...this.#baseline(jobs))
  }

  /** In milliseconds. The guess for a shape that is not measured is hopeful, so that a promising one gets tried. */
  estimate(shape: StepShape): number {
    const known = this.#measured.get(keyOf(shape))
    if (known) return Math.min(...known.samples)
    const size = sizeOf(shape)
    let [nearestSize, guess] = [0, Number.POSITIVE_INFINITY]
    for (const { shape: other, samples } of this.#measured.values()) {
      const otherSize = sizeOf(other)
      if (other.jobs !== shape.jobs || otherSize > size || otherSize < nearestSize) continue
      nearestSize = otherSize
      guess = Math.min(...samples) * Math.sqrt(size / otherSize)
    }
    return guess
  }

  #baseline(jobs: number): number[] {
    return this.#measured.get(keyOf({ jobs, drafting: 0, length: 0 }))?.samples ?? []
  }
}
