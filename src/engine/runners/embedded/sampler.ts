import { randomInt } from "node:crypto"
import type { LlamaModel } from "node-llama-cpp"
import type { Settings } from "../../../../adapters/internal/settings.js"
import type { LocalModelConfig } from "../../../config/schema.js"
import { numberOf } from "./metadata.js"
import {
  createSampler,
  type GrammarState,
  type NativeContext,
  type NativeSampler,
  type SamplerConfig,
} from "./native.js"

/** llama.cpp's window for its repetition penalty. OpenAI's two penalties look at the whole answer. */
const REPEAT_WINDOW = 64

/** What the model's configuration says, or else what its GGUF recommends. */
export function samplingDefaults(model: LlamaModel, config: LocalModelConfig): Settings {
  const advised = (key: string): number | undefined => numberOf(model, `general.sampling.${key}`)
  return {
    temperature: config.temperature ?? advised("temp"),
    topP: config.top_p ?? advised("top_p"),
    topK: config.top_k ?? advised("top_k"),
    minP: config.min_p ?? advised("min_p"),
    repeatPenalty: config.repeat_penalty ?? advised("penalty_repeat"),
    presencePenalty: config.presence_penalty,
    frequencyPenalty: config.frequency_penalty,
  }
}

/** What may be sampled next, beyond the request's own settings. */
export interface Restraint {
  grammar?: GrammarState
  banned: readonly number[]
}

/** Samples one answer's tokens. */
export class Sampler {
  readonly #native: NativeSampler
  readonly #base: SamplerConfig
  readonly #penalised: number[]
  #restraint?: Restraint

  constructor(
    model: LlamaModel,
    private readonly settings: Settings,
    prompt: readonly number[],
    room: number,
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
    this.#native = createSampler(model)
    this.#penalised = repeatPenalty === 1 ? [] : prompt.slice(-REPEAT_WINDOW)
    this.#base = {
      temperature,
      // llama.cpp takes the highest 32-bit seed to mean "random".
      seed: Math.abs(seed) % (2 ** 32 - 1),
      ...(topK > 0 && { topK: Math.min(topK, 2 ** 31 - 1) }),
      ...(topP < 1 && { topP }),
      ...(minP > 0 && { minP }),
      repeatPenalty: repeatPenalty > 0 ? repeatPenalty : 1,
      repeatPenaltyMaxTokens: repeatPenalty === 1 ? room : REPEAT_WINDOW,
      repeatPenaltyPresencePenalty: presencePenalty,
      repeatPenaltyFrequencyPenalty: frequencyPenalty,
    }
  }

  async sample(context: NativeContext, row: number, restraint: Restraint): Promise<number> {
    if (restraint !== this.#restraint) this.#configure(restraint)
    const token = await context.sampleToken(row, this.#native)
    this.#penalised.push(token)
    return token
  }

  dispose(): void {
    this.#native.dispose()
  }

  #configure(restraint: Restraint): void {
    this.#restraint = restraint
    const biases = new Map<number, number>()
    for (const [token, bias] of Object.entries(this.settings.logitBias ?? {})) {
      biases.set(Number(token), bias <= -100 ? Number.NEGATIVE_INFINITY : bias)
    }
    for (const token of restraint.banned) biases.set(token, Number.NEGATIVE_INFINITY)
    this.#native.applyConfig({
      ...this.#base,
      repeatPenaltyTokens: Uint32Array.from(this.#penalised),
      tokenBiasKeys: Uint32Array.from(biases.keys()),
      tokenBiasValues: Float32Array.from(biases.values()),
      ...(restraint.grammar && { grammarEvaluationState: restraint.grammar }),
    })
  }
}
