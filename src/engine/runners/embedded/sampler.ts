import { randomInt } from "node:crypto"
import type { LlamaContext } from "node-llama-cpp"
import type { Settings } from "../../../../adapters/internal/settings.js"
import type { LogitsRow } from "../runner.js"
import type { Sampler, TokenConstraint } from "../sampling.js"
import { fromLlama } from "./failures.js"
import {
  advanceGrammar,
  createSampler,
  type NativeSampler,
  nativeContext,
  type SamplerConfig,
} from "./native.js"

/** llama.cpp's window for its repetition penalty. OpenAI's two penalties look at the whole answer. */
const REPEAT_WINDOW = 64

export class EmbeddedSampler implements Sampler {
  readonly #native: NativeSampler
  readonly #base: SamplerConfig
  /** The tokens that the penalties look at. */
  readonly #penalised: number[]
  #constraint?: TokenConstraint

  constructor(
    private readonly context: LlamaContext,
    private readonly settings: Settings,
    prompt: readonly number[],
    maxTokens: number,
  ) {
    const {
      temperature = 1,
      topK = 0,
      topP = 1,
      minP = 0,
      repeatPenalty = 1,
      presencePenalty = 0,
      frequencyPenalty = 0,
    } = settings
    const seed = settings.seed === undefined || settings.seed === -1 ? randomInt(2 ** 32 - 1) : settings.seed
    this.#native = createSampler(context.model)
    this.#penalised = repeatPenalty === 1 ? [] : prompt.slice(-REPEAT_WINDOW)
    this.#base = {
      temperature,
      // llama.cpp takes the highest 32-bit seed to mean "random".
      seed: Math.abs(seed) % (2 ** 32 - 1),
      ...(topK > 0 && { topK: Math.min(topK, 2 ** 31 - 1) }),
      ...(topP < 1 && { topP }),
      ...(minP > 0 && { minP }),
      repeatPenalty: repeatPenalty > 0 ? repeatPenalty : 1,
      repeatPenaltyMaxTokens: repeatPenalty === 1 ? maxTokens : REPEAT_WINDOW,
      repeatPenaltyPresencePenalty: presencePenalty,
      repeatPenaltyFrequencyPenalty: frequencyPenalty,
    }
  }

  async sample(row: LogitsRow, constraint: TokenConstraint): Promise<number> {
    if (constraint !== this.#constraint) this.#configure(constraint)
    const token = await fromLlama(nativeContext(this.context).sampleToken(row, this.#native))
    this.#penalised.push(token)
    return token
  }

  accept(token: number, { grammar }: TokenConstraint): void {
    if (grammar) advanceGrammar(this.context.model, grammar, token)
    this.#penalised.push(token)
  }

  dispose(): void {
    this.#native.dispose()
  }

  #configure(constraint: TokenConstraint): void {
    this.#constraint = constraint
    const biases = new Map<number, number>()
    for (const [token, bias] of Object.entries(this.settings.logitBias ?? {})) {
      biases.set(Number(token), bias <= -100 ? Number.NEGATIVE_INFINITY : bias)
    }
    for (const token of constraint.banned) biases.set(token, Number.NEGATIVE_INFINITY)
    this.#native.applyConfig({
      ...this.#base,
      repeatPenaltyTokens: Uint32Array.from(this.#penalised),
      tokenBiasKeys: Uint32Array.from(biases.keys()),
      tokenBiasValues: Float32Array.from(biases.values()),
      ...(constraint.grammar && { grammarEvaluationState: constraint.grammar }),
    })
  }
}
