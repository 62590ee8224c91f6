/** The prior acceptance rate for each token, which is what published draft layers reach. */
const ASSUMED = 0.75
/**
 * The prior weighs as much as this many observed tokens. An answer's prior is its model's measured rate, so it weighs
 * more.
 */
const ASSUMED_WEIGHT = { answer: 24, model: 8 }
/** Each step multiplies the earlier counts by this, so draft layers that once did badly are tried again. */
const DECAY = { answer: 0.97, model: 0.998 }

/** Measures how often the draft layers are right: about a draft's first token, and about each later one. */
export class LayerAcceptance {
  readonly #counts = { first: { hits: 0, tries: 0 }, later: { hits: 0, tries: 0 } }

  /** For one answer, pass the `model`'s own tally. It serves as the prior, and gets every record too. */
  constructor(private readonly model?: LayerAcceptance) {}

  /** For each token of a draft, the chance that this one and all before it are right. */
  chances(depth: number): number[] {
    const [first, later] = [this.#rate("first"), this.#rate("later")]
    return Array.from({ length: Math.max(0, depth) }, (_, at) => first * later ** at)
  }

  record(drafted: number, accepted: number): void {
    const { first, later } = this.#counts
    // The tokens after a wrong one were never compared.
    const compared = Math.min(drafted, accepted + 1)
    first.tries += 1
    first.hits += Math.min(1, accepted)
    later.tries += compared - 1
    later.hits += Math.max(0, accepted - 1)
    this.model?.record(drafted, accepted)
  }

  /** Call it at each step. */
  age(): void {
    const decay = this.model ? DECAY.answer : DECAY.model
    for (const counts of Object.values(this.#counts)) {
      counts.hits *= decay
      counts.tries *= decay
    }
  }

  #rate(place: "first" | "later"): number {
    const { hits, tries } = this.#counts[place]
    const assumed = this.model ? this.model.#rate(place) : ASSUMED
    const weight = this.model ? ASSUMED_WEIGHT.answer : ASSUMED_WEIGHT.model
    return (hits + assumed * weight) / (tries + weight)
  }
}
