/** One pass over the weights, in which each of `jobs` jobs evaluates a token and a draft of `length` tokens. */
export interface PassShape {
  jobs: number
  length: number
}

/** A shape's cost is the minimum of this many latest measurements, since noise only ever adds time. */
const SAMPLES = 3
/**
 * On a CPU, passes without drafts keep more samples. Otherwise a brief load would inflate them, and make drafts seem to
 * pay.
 */
const BASELINE_SAMPLES = 8
/** A measurement expires after this many passes, since costs change with the context's length and the machine's load. */
const LIFETIME_PASSES = 500
/** A measurement older than this many passes may have been taken under a different load. */
const FRESH_PASSES = 32
/** Timing noise on a CPU can make a measurement too high by this factor. */
export const TIMING_NOISE = 1.4
/**
 * The first passes of a new shape are slow: llama.cpp builds a graph in the first, and CUDA captures it in the second.
 */
const SETTLING_PASSES = 2
/** The extra cost of those passes is a moving average over about this many changes of shape. */
const SETTLING_SAMPLES = 4

interface Measured {
  size: number
  samples: { ms: number; pass: number }[]
  least: number
}

function tokensIn({ jobs, length }: PassShape): number {
  return jobs * (1 + length)
}

function shapeKey({ jobs, length }: PassShape): number {
  return jobs * 1024 + length
}

/**
 * Estimates the cost of an unmeasured size, optimistically. It follows a line through two measured sizes, but takes
 * twice the size to cost at most 1.4 times as much. Below the smallest size it gives 0, so that such a shape is
 * measured at once.
 */
function guessMs(known: readonly Measured[], size: number): number {
  const smaller = known.findLast((entry) => entry.size <= size)
  if (!smaller) return 0
  const ratio = size / smaller.size
  const optimistic = smaller.least * Math.max(Math.sqrt(ratio), ratio / Math.SQRT2)
  // Past the largest size, the line starts from the smallest, since noise would tilt one through two neighbours.
  const other = known.find((entry) => entry.size > size) ?? known.find((entry) => entry.size < smaller.size)
  // With only one size measured, take up to twice that size to cost the same, or one job among many would never try a
  // draft.
  if (!other) return size <= 2 * smaller.size ? smaller.least : optimistic
  const slope = Math.max(0, (other.least - smaller.least) / (other.size - smaller.size))
  return Math.min(optimistic, smaller.least + slope * (size - smaller.size))
}

/**
 * Measures what passes of each shape take on this machine. A pass of 8 tokens costs a GPU little more than a pass
 * of one, and a CPU up to five times as much.
 */
export class StepCosts {
  #passes = 0
  readonly #measured = new Map<number, Measured>()
  /** The shapes with at least one sample, and those with at least `SAMPLES`. The smallest comes first. */
  #tried: Measured[] = []
  #known: Measured[] = []
  /** The shape of the latest passes, and what the first few of them took. */
  #run?: { key: number; times: number[] }
  #settlingMs = 0
  #settlingSamples = 0

  /** `isNoisy` is for a CPU, which other programs can slow. */
  constructor(private readonly isNoisy = true) {}

  record(shape: PassShape, ms: number): void {
    const key = shapeKey(shape)
    const sample = { ms: this.#withoutSettling(key, ms), pass: this.#passes + 1 }
    const kept = this.isNoisy && shape.length === 0 ? BASELINE_SAMPLES : SAMPLES
    const samples = [...(this.#measured.get(key)?.samples ?? []), sample].slice(-kept)
    this.#measured.set(key, {
      size: tokensIn(shape),
      samples,
      least: Math.min(...samples.map(({ ms }) => ms)),
    })
    this.age()
  }

  /** Counts a pass, and expires old measurements. Call it also for a step that skipped the kind of pass measured here. */
  age(): void {
    const pass = ++this.#passes
    for (const [other, entry] of this.#measured)
      if (pass - (entry.samples.at(-1)?.pass ?? 0) > LIFETIME_PASSES) this.#measured.delete(other)
    this.#tried = [...this.#measured.values()].sort((a, b) => a.size - b.size)
    this.#known = this.#tried.filter(({ samples }) => samples.length >= SAMPLES)
  }

  /** Call it after a pass that is not measured here, such as one of prefill. */
  interrupt(): void {
    this.#run = undefined
  }

  /** The extra time that a pass takes when the pass before it had another shape. */
  get settlingMs(): number {
    return Math.max(0, this.#settlingMs)
  }

  /** The extra time that it takes to change to this shape, and then to stay with it. */
  changeMs(shape: PassShape): number {
    return this.#run?.key === shapeKey(shape) ? 0 : SETTLING_PASSES * this.settlingMs
  }

  /** Whether a pass of this many jobs without drafts has been measured often enough to compare others with. */
  hasBaseline(jobs: number): boolean {
    return this.#baseline(jobs).length === SAMPLES
  }

  /** The median of the latest passes of this many jobs without drafts. */
  typical(jobs: number): number {
    const sorted = this.#baseline(jobs).toSorted((a, b) => a.ms - b.ms)
    return sorted[Math.floor(sorted.length / 2)]?.ms ?? Number.POSITIVE_INFINITY
  }

  /** The age, in passes, of the oldest sample behind `typical(jobs)`. */
  ageOf(jobs: number): number {
    return this.#passes - (this.#baseline(jobs)[0]?.pass ?? 0)
  }

  /**
   * In milliseconds. For a shape with fewer than three samples the estimate is optimistic, so that a promising shape
   * gets tried, and one slow sample does not rule it out.
   */
  estimate(shape: PassShape): number {
    const { samples = [], least = Number.POSITIVE_INFINITY } = this.#measured.get(shapeKey(shape)) ?? {}
    if (samples.length < SAMPLES) {
      const size = tokensIn(shape)
      const fromKnown = guessMs(this.#known, size)
      // Another shape's first sample may be too slow, so it is used only to lower the estimate.
      const guess = samples.length === 0 ? Math.min(fromKnown, guessMs(this.#tried, size)) : fromKnown
      const lowest = this.isNoisy && guess > 0 && samples.length > 1 ? least / TIMING_NOISE : 0
      return Math.min(least, Math.max(lowest, guess))
    }
    // An old baseline may have been measured under load. Discount it, or drafts that only seem to pay would go on for
    // long.
    const isStale =
      this.isNoisy && shape.length === 0 && this.#passes - (samples.at(-1)?.pass ?? 0) > FRESH_PASSES
    return isStale ? least / TIMING_NOISE : least
  }

  /**
   * Subtracts the cost of a change of shape from a measurement. It learns that cost from consecutive passes of one
   * shape.
   */
  #withoutSettling(key: number, ms: number): number {
    if (this.#run?.key !== key) this.#run = { key, times: [] }
    const { times } = this.#run
    if (times.length > SETTLING_PASSES) return ms
    if (times.length === SETTLING_PASSES) {
      const mean = times.reduce((sum, time) => sum + time) / SETTLING_PASSES
      // The very first pass also loads kernels, which can take a hundred times as long, so the extra time is capped.
      this.#settlingSamples = Math.min(SETTLING_SAMPLES, this.#settlingSamples + 1)
      const extraMs = Math.max(-mean, Math.min(mean - ms, ms))
      this.#settlingMs += (extraMs - this.#settlingMs) / this.#settlingSamples
    }
    times.push(ms)
    return times.length > SETTLING_PASSES ? ms : Math.max(ms / 2, ms - this.settlingMs)
  }

  #baseline(jobs: number): Measured["samples"] {
    return this.#measured.get(shapeKey({ jobs, length: 0 }))?.samples.slice(-SAMPLES) ?? []
  }
}
