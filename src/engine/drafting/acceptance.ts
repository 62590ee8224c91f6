import type { LeadKind } from "./lookup.js"

/**
 * The prior odds that a lead's next token is right, after `run` right tokens in a row. Those of `copy` and `resumed`
 * were fitted to a recorded coding conversation.
 */
const PRIOR_ODDS: Record<LeadKind, (run: number) => number> = {
  copy: (run) => run / (1 + run / 100),
  outline: (run) => run + 1,
  resumed: (run) => 2 * run + 0.5,
}

/** The prior weighs as much as this many observed hits, and as many misses. */
const PRIOR_WEIGHT = 2
/** For one group of run lengths, the estimate for the whole kind of lead weighs as much as this many observed tokens. */
const KIND_WEIGHT = 2
/** Each new token multiplies a tally's earlier counts by this, so the estimate follows about the last 50 tokens. */
const DECAY = 0.98
/** A cap on the chance of a token, since even a long copy ends somewhere. */
const MAX_CHANCE = 0.998

class Tally {
  hits = 0
  tries = 0
  /** The hits that the prior odds predicted. */
  priorHits = 0

  add(hit: number, tried: number, priorHit: number): void {
    this.hits = this.hits * DECAY + hit
    this.tries = this.tries * DECAY + tried
    this.priorHits = this.priorHits * DECAY + priorHit
  }

  /** The observed odds divided by the prior odds. Above 1, this answer copies more than most. */
  get oddsRatio(): number {
    const misses = Math.max(0, this.tries - this.hits)
    const ofHits = (this.hits + PRIOR_WEIGHT) / (this.priorHits + PRIOR_WEIGHT)
    const ofMisses = (misses + PRIOR_WEIGHT) / (this.tries - this.priorHits + PRIOR_WEIGHT)
    return ofHits / ofMisses
  }
}

const chanceOf = (odds: number): number => odds / (odds + 1)

/** Groups run lengths: one group each below 16, and then four for each doubling, up to 256. */
function groupOf(run: number): number {
  return Math.floor(run < 16 ? run : 4 * Math.log2(Math.min(run, 256)))
}

/**
 * Measures, for one answer, how often a lead's next token is the one that the model writes. A tally for each kind of
 * lead soon shows how much this answer copies. A tally for each run length shows where copies tend to end.
 */
export class Acceptance {
  readonly #kinds = { copy: new Tally(), outline: new Tally(), resumed: new Tally() }
  readonly #groups: Record<LeadKind, Tally[]> = { copy: [], outline: [], resumed: [] }

  /** The chance that the next token is right after `run` right ones, if no other lead predicts a different one. */
  chance(kind: LeadKind, run: number): number {
    const assumed = chanceOf(PRIOR_ODDS[kind](run) * this.#kinds[kind].oddsRatio)
    const { hits = 0, tries = 0 } = this.#groups[kind][groupOf(run)] ?? {}
    return Math.min(MAX_CHANCE, (hits + assumed * KIND_WEIGHT) / (tries + KIND_WEIGHT))
  }

  /** `share` is the token's share of the leads' votes. A token with half of them counts as half a try. */
  record(kind: LeadKind, run: number, share: number, wasRight: boolean): void {
    const group = this.#groups[kind][groupOf(run)] ?? new Tally()
    this.#groups[kind][groupOf(run)] = group
    const priorHit = share * chanceOf(PRIOR_ODDS[kind](run))
    group.add(Number(wasRight), share, priorHit)
    this.#kinds[kind].add(Number(wasRight), share, priorHit)
  }
}
