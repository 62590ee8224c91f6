import type { LlamaContext } from "node-llama-cpp"
import type { LogitsRow } from "../runner.js"
import { fromLlama } from "./failures.js"
import {
  createSampler,
  type LogitFilter,
  type NativeSampler,
  nativeContext,
  type SamplerConfig,
} from "./native.js"

/**
 * A token that is this much less likely than the best is left out of draws and sums. Next to the best, a 32-bit
 * float cannot hold its weight, and in a large vocabulary most of the time would go on such tokens.
 */
export const NEGLIGIBLE = 2 ** -25

export interface Candidate {
  token: number
  logit: number
}

/**
 * Reads a row of logits, which the library does not hand over whole. Each method is one quick pass over the
 * vocabulary. `adjusted` has the biases and penalties to apply first.
 */
export class LogitReader {
  readonly #native: NativeSampler

  constructor(private readonly context: LlamaContext) {
    this.#native = createSampler(context.model)
  }

  /** The likeliest tokens, in order. */
  async top(row: LogitsRow, count: number, adjusted?: SamplerConfig): Promise<Candidate[]> {
    // The library sorts all that its sampler has left, and top-k leaves only these.
    const config = { ...adjusted, temperature: 1, topK: count }
    return (await this.#read(row, config, [[], false, false, false, count])).candidates
  }

  /** The sum of exp(logit - highest logit), which turns logits into probabilities. */
  async totalWeight(row: LogitsRow, adjusted?: SamplerConfig): Promise<number> {
    return (await this.#read(row, { ...adjusted, temperature: 1, minP: NEGLIGIBLE }, false)).weight
  }

  async logitOf(row: LogitsRow, token: number): Promise<number> {
    const { candidates } = await this.#read(row, { temperature: 0 }, [[token], false, false, false, 0])
    return candidates[0]?.logit ?? Number.NEGATIVE_INFINITY
  }

  async #read(
    row: LogitsRow,
    config: SamplerConfig,
    filter: LogitFilter | false,
  ): Promise<{ candidates: Candidate[]; weight: number }> {
    this.#native.applyConfig(config)
    const [, , , pairs = [], weight = 1] = await fromLlama(
      nativeContext(this.context).sampleToken(row, this.#native, false, false, filter, !filter),
    )
    const candidates = Array.from({ length: pairs.length / 2 }, (_, at) => ({
      token: pairs[2 * at] as number,
      logit: pairs[2 * at + 1] as number,
    }))
    return { candidates, weight }
  }
}
