/** One pass over the weights, in which each of `jobs` jobs evaluates a token and a draft of `length` tokens. */
export interface PassShape {
  jobs: number
  length: number
}

/** A shape's cost is the least of its latest measurements, since noise only ever adds time. */
const SAMPLES = 3
/** Passes without drafts are the yardstick. On a CPU they keep more, or a brief load would make drafts seem to pay. */
const BASELINE_SAMPLES = 8
/** A measurement counts for this many passes. Costs change with the length of the context, and the machine's load. */
const LIFETIME = 500
/** A measurement from more passes ago than this may have been taken under another load. */
const FRESH = 32
/** A passing load can make a measurement on a CPU this many times too high. */
export const TIMING_NOISE = 1.4
/** llama.cpp builds a new graph for the first pass of a shape, and CUDA records it during the second. */
const SETTLING_PASSES = 2
/** The cost of that is a mean of about this many of the latest measurements. */
const SETTLING_SAMPLES = 4

interface Measured {
  size: number
  samples: { ms: number; pass: number }[]
  least: number
}

function sizeOf({ jobs, length }: PassShape): number {
  return jobs * (1 + length)
}

function keyOf({ jobs, length }: PassShape): number {
  return jobs * 1024 + length
}

/**
 * Cost follows a line through two measured sizes, but twice the size is hoped to cost at most 1.4
 * times as much. Below the smallest it is 0, so that such a shape is measured at once.
 */
function guessMs(known: readonly Measured[], size: number): number {
  const smaller = known.findLast((entry) => entry.size <= size)
  if (!smaller) return 0
  const ratio = size / smaller.size
  const hoped = smaller.least * Math.max(Math.sqrt(ratio), ratio / Math.SQRT2)
  // Past the largest size, the line starts from the smallest, since noise would tilt one through two neighbours.
  const other = known.find((entry) => entry.size > size) ?? known.find((entry) => entry.size < smaller.size)
  // With one size known, the next is hoped to cost the same. Otherwise a job among many would never try a draft.
  if (!other) return size <= 2 * smaller.size ? smaller.least : hoped
  const slope = Math.max(0, (other.least - smaller.least) / (other.size - smaller.size))
  return Math.min(hoped, smaller.least + slope * (size - smaller.size))
}

/**
 * Measures what passes of each shape take on this machine. A pass of 8 tokens costs a GPU little more than a pass
 * of one, and a CPU up to five times as much.
 */
export class StepCosts {
  #passes = 0
  readonly #measured = new Map<number, Measured>()
  /** The shapes that have any samples, and those that have all, the smallest first. */
  #tried: Measured[] = []
  #known: Measured[] = []
  /** The shape of the latest passes, and what the first few of them took. */
  #run?: { key: number; times: number[] }
  #settlingMs = 0
  #settlingSamples = 0

  /** `isNoisy` is for a CPU, which other programs can slow. */
  constructor(private readonly isNoisy = true) {}

  record(shape: PassShape, ms: number): void {
    const key = keyOf(shape)
    const sample = { ms: this.#withoutSettling(key, ms), pass: this.#passes + 1 }
    const kept = this.isNoisy && shape.length === 0 ? BASELINE_SAMPLES : SAMPLES
    const samples = [...(this.#measured.get(key)?.samples ?? []), sample].slice(-kept)
    this.#measured.set(key, { size: sizeOf(shape), samples, least: Math.min(...samples.map(({ ms }) => ms)) })
    this.age()
  }

  /** Counts a pass. Call it for one that could have been measured here, and was not run. */
  age(): void {
    const pass = ++this.#passes
    for (const [other, entry] of this.#measured)
      if (pass - (entry.samples.at(-1)?.pass ?? 0) > LIFETIME) this.#measured.delete(other)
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
    return this.#run?.key === keyOf(shape) ? 0 : SETTLING_PASSES * this.settlingMs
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

  /** How many passes ago the oldest of those was. */
  ageOf(jobs: number): number {
    return this.#passes - (this.#baseline(jobs)[0]?.pass ?? 0)
  }

  /**
   * In milliseconds. For a shape that has yet to be measured three times, the guess is hopeful. So a promising one
   * gets tried, and one slow measurement does not rule it out.
   */
  estimate(shape: PassShape): number {
    const { samples = [], least = Number.POSITIVE_INFINITY } = this.#measured.get(keyOf(shape)) ?? {}
    if (samples.length < SAMPLES) {
      const size = sizeOf(shape)
      const fromKnown = guessMs(this.#known, size)
      // Another shape's first measurement may be too slow, so it can only make the guess more hopeful.
      const guess = samples.length === 0 ? Math.min(fromKnown, guessMs(this.#tried, size)) : fromKnown
      const lowest = this.isNoisy && guess > 0 && samples.length > 1 ? least / TIMING_NOISE : 0
      return Math.min(least, Math.max(lowest, guess))
    }
    // Drafts that only seem to pay, because plain passes were measured under load, would otherwise go on for long.
    const isStale = this.isNoisy && shape.length === 0 && this.#passes - (samples.at(-1)?.pass ?? 0) > FRESH
    return isStale ? least / TIMING_NOISE : least
  }

  /** Takes the cost of a change of shape out of a measurement, and learns that cost from runs of one shape. */
  #withoutSettling(key: number, ms: number): number {
    if (this.#run?.key !== key) this.#run = { key, times: [] }
    const { times } = this.#run
    if (times.length > SETTLING_PASSES) return ms
    if (times.length === SETTLING_PASSES) {
      const mean = times.reduce((sum, time) => sum + time) / SETTLING_PASSES
      // The first pass of all also loads kernels, which can take a hundred times as long.
      this.#settlingSamples = Math.min(SETTLING_SAMPLES, this.#settlingSamples + 1)
      const extraMs = Math.max(-mean, Math.min(mean - ms, ms))
      this.#settlingMs += (extraMs - this.#settlingMs) / this.#settlingSamples
    }
    times.push(ms)
    return times.length > SETTLING_PASSES ? ms : Math.max(ms / 2, ms - this.settlingMs)
  }

  #baseline(jobs: number): Measured["samples"] {
    return this.#measured.get(keyOf({ jobs, length: 0 }))?.samples.slice(-SAMPLES) ?? []
  }
}
