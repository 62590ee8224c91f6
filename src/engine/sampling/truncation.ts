import type { Settings } from "../../../adapters/internal/settings.js"
import { Candidates } from "./candidates.js"
import { NEGLIGIBLE } from "./logits.js"

/** Leaves the tokens that a draw may give. It applies top-k, top-p, min-p and XTC, in llama.cpp's order. */
export class Truncation {
  readonly #topK: number
  readonly #topP: number
  readonly #xtc: { probability: number; threshold: number }
  /** A token is dropped if its logit is this far below the highest, or further. */
  readonly #keptRange: number
  /** Tokens down to this far below the highest count towards the probabilities that top-p and XTC compare. */
  readonly #weighedRange: number

  constructor(settings: Settings) {
    const { temperature = 1, topK = 0, topP = 1, minP = 0, xtcProbability = 0, xtcThreshold = 0.1 } = settings
    // XTC can drop the likeliest token, so then even greedy decoding needs the others.
    const spread = xtcProbability > 0 ? Math.max(1, temperature) : temperature
    this.#topK = topK > 0 ? topK : Number.POSITIVE_INFINITY
    this.#topP = spread > 0 ? topP : 1
    this.#xtc = { probability: xtcProbability, threshold: xtcThreshold }
    // Min-p comes before the temperature, which raises each ratio to the power of its inverse.
    this.#keptRange = Math.max(0, Math.min(-Math.log(Math.max(0, minP)), -Math.log(NEGLIGIBLE) * spread))
    this.#weighedRange = Math.max(this.#keptRange, this.#topP < 1 ? -Math.log(NEGLIGIBLE) : 0)
  }

  /** Whether the result is the same without the other tokens, if none of those has a logit above `ceiling`. */
  isSettledBy(candidates: Candidates, ceiling: number): boolean {
    if (candidates.highest() - this.#weighedRange > ceiling) return true
    let certain = 0
    for (let at = 0; at < candidates.length; at++) if ((candidates.logits[at] as number) > ceiling) certain++
    return certain >= this.#topK
  }

  /** The tokens of a whole row that can matter. */
  candidatesIn(row: Float32Array): Candidates {
    if (this.#topK < row.length / 16) return Candidates.top(row, this.#topK)
    return Candidates.above(row, Candidates.top(row, 1).highest() - this.#weighedRange)
  }

  /** `chance` is a random number between 0 and 1, which decides whether XTC applies to this token. */
  apply(candidates: Candidates, chance: number): Candidates {
    const highest = candidates.highest()
    const within = (range: number) => (logit: number) => logit >= highest - range && Number.isFinite(logit)
    candidates.keep(within(this.#weighedRange)).keepTop(this.#topK)
    if (this.#topP < 1) {
      const nucleusWeight = this.#topP * candidates.totalWeight(highest)
      candidates
        .keepLikeliest(nucleusWeight, (logit) => Math.exp(logit - highest))
        .keep(within(this.#keptRange))
    }
    return chance < this.#xtc.probability ? this.#excludeTopChoices(candidates, highest) : candidates
  }

  /** XTC: of the tokens whose probability reaches the threshold, only the least likely stays. */
  #excludeTopChoices(candidates: Candidates, highest: number): Candidates {
    const threshold = highest + Math.log(this.#xtc.threshold * candidates.totalWeight(highest))
    const last = candidates
      .copy()
      .keep((logit) => logit >= threshold)
      .lowest()
    return candidates.keep((logit) => logit <= last)
  }
}
