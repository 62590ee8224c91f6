import type { LeadKind } from "./lookup.js"

/**
 * The odds that a lead goes on after a run of this many tokens, before the answer shows otherwise. Those of copies
 * and resumed leads fit a recorded coding conversation.
 */
const USUAL_ODDS: Record<LeadKind, (run: number) => number> = {
  copy: (run) => run / (1 + run / 100),
  outline: (run) => run + 1,
  resumed: (run) => 2 * run + 0.5,
}

/** The usual odds count as much as this many hits and misses of a kind. */
const USUAL_WEIGHT = 2
/** What a kind's record suggests counts as much as this many tokens of a group. */
const KIND_WEIGHT = 2
/** Each token makes the earlier ones of its tally count this much, so that a change of habit shows. */
const DECAY = 0.98
/** However well a lead has done, it may end. */
const MAX_CHANCE = 0.998

class Tally {
  hits = 0
  tries = 0
  /** The hits that the usual odds would have given. */
  usualHits = 0

  add(hit: number, tried: number, usualHit: number): void {
    this.hits = this.hits * DECAY + hit
    this.tries = this.tries * DECAY + tried
    this.usualHits = this.usualHits * DECAY + usualHit
  }

  /** How many times better than usual the odds have been. */
  get luck(): number {
    const misses = Math.max(0, this.tries - this.hits)
    const ofHits = (this.hits + USUAL_WEIGHT) / (this.usualHits + USUAL_WEIGHT)
    const ofMisses = (misses + USUAL_WEIGHT) / (this.tries - this.usualHits + USUAL_WEIGHT)
    return ofHits / ofMisses
  }
}

const chanceOf = (odds: number): number => odds / (odds + 1)

/** Runs are grouped by their length: one by one up to 16, and then in four groups for each doubling, up to 256. */
function groupOf(run: number): number {
  return Math.floor(run < 16 ? run : 4 * Math.log2(Math.min(run, 256)))
}

/**
 * Measures, for one answer, how often a lead's next token is the one that the model writes. A tally for each kind
 * of lead soon shows how much this answer copies, and one for each length of run shows where runs tend to end.
 */
export class Acceptance {
  readonly #kinds = { copy: new Tally(), outline: new Tally(), resumed: new Tally() }
  readonly #groups: Record<LeadKind, Tally[]> = { copy: [], outline: [], resumed: [] }

  /** The chance of the token after a run of this many, if no other lead contests it. */
  chance(kind: LeadKind, run: number): number {
    const assumed = chanceOf(USUAL_ODDS[kind](run) * this.#kinds[kind].luck)
    const { hits = 0, tries = 0 } = this.#groups[kind][groupOf(run)] ?? {}
    return Math.min(MAX_CHANCE, (hits + assumed * KIND_WEIGHT) / (tries + KIND_WEIGHT))
  }

  /** A token that had only a share of the leads' votes counts as that share of a try. */
  record(kind: LeadKind, run: number, share: number, wasRight: boolean): void {
    const group = this.#groups[kind][groupOf(run)] ?? new Tally()
    this.#groups[kind][groupOf(run)] = group
    const usualHit = share * chanceOf(USUAL_ODDS[kind](run))
    group.add(Number(wasRight), share, usualHit)
    this.#kinds[kind].add(Number(wasRight), share, usualHit)
  }
}
