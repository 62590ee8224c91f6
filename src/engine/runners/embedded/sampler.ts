import { randomInt } from "node:crypto"
import type { LlamaContext, Token } from "node-llama-cpp"
import type { Settings } from "../../../../adapters/internal/settings.js"
import type { LogitsRow } from "../runner.js"
import type { GrammarState, Sampler, TokenConstraint } from "../sampling.js"
import { DryPenalty } from "./dry.js"
import { fromLlama } from "./failures.js"
import { type LogitReader, NEGLIGIBLE } from "./logit-reader.js"
import {
  advanceGrammar,
  createSampler,
  grammarAllows,
  type NativeSampler,
  nativeContext,
  type SamplerConfig,
} from "./native.js"

/** llama.cpp's window for its repetition penalty. OpenAI's two penalties look at the whole answer. */
const REPEAT_WINDOW = 64
/** After a rejected pick, the grammar is tried on this many of the likeliest tokens, and only then on all. */
const SHORTLISTS = [48, 1024]
/** Top-p usually keeps fewer tokens than this. */
const USUAL_NUCLEUS = 128

export class EmbeddedSampler implements Sampler {
  readonly #native: NativeSampler
  /** How a token is drawn from the logits. */
  readonly #drawing: SamplerConfig
  /** Absent if no penalty is set. */
  readonly #penalties?: SamplerConfig
  /** The tokens that the penalties look at. */
  readonly #penalised: number[]
  readonly #dry?: DryPenalty
  /** The request's biases, with the bans of the last constraint. */
  #biases?: { constraint: TokenConstraint; config: SamplerConfig }

  constructor(
    private readonly context: LlamaContext,
    private readonly reader: LogitReader,
    private readonly settings: Settings,
    prompt: readonly number[],
    maxTokens: number,
  ) {
    const { temperature = 1, topK = 0, topP = 1, minP = 0, xtcProbability = 0, xtcThreshold = 0.1 } = settings
    const {
      repeatWindow = REPEAT_WINDOW,
      presencePenalty = 0,
      frequencyPenalty = 0,
      dryMultiplier = 0,
    } = settings
    const repeatPenalty = repeatWindow === 0 ? 1 : (settings.repeatPenalty ?? 1)
    const seed = settings.seed === undefined || settings.seed === -1 ? randomInt(2 ** 32 - 1) : settings.seed
    this.#native = createSampler(context.model)
    this.#drawing = {
      temperature,
      // llama.cpp takes the highest 32-bit seed to mean "random".
      seed: Math.abs(seed) % (2 ** 32 - 1),
      ...(topK > 0 && { topK: Math.min(topK, 2 ** 31 - 1) }),
      ...(topP < 1 && { topP }),
      // Min-p comes before the temperature, which raises each ratio to the power of its inverse.
      minP: Math.max(minP, NEGLIGIBLE ** temperature),
      ...(xtcProbability > 0 && { xtcProbability, xtcThreshold }),
    }
    if (dryMultiplier > 0)
      this.#dry = new DryPenalty(settings, prompt, (token) =>
        context.model.detokenize([token as Token], true),
      )
    // The library allocates the window, so it is never larger than the tokens that there can be.
    const window = Math.min(
      repeatWindow < 0 ? Number.POSITIVE_INFINITY : repeatWindow,
      prompt.length + maxTokens,
    )
    this.#penalised = repeatPenalty === 1 ? [] : prompt.slice(-window)
    if (repeatPenalty === 1 && presencePenalty === 0 && frequencyPenalty === 0) return
    this.#penalties = {
      repeatPenalty: repeatPenalty > 0 ? repeatPenalty : 1,
      repeatPenaltyMaxTokens: repeatPenalty === 1 ? maxTokens : window,
      repeatPenaltyPresencePenalty: presencePenalty,
      repeatPenaltyFrequencyPenalty: frequencyPenalty,
    }
  }

  async sample(row: LogitsRow, constraint: TokenConstraint): Promise<number> {
    const { grammar } = constraint
    const token = await this.#draw(row, this.#adjustments(constraint))
    if (token < 0) return token
    if (grammar && !grammarAllows(this.context.model, grammar, token))
      return this.#redraw(row, constraint, grammar)
    this.accept(token, constraint)
    return token
  }

  accept(token: number, { grammar }: TokenConstraint): void {
    if (grammar) advanceGrammar(this.context.model, grammar, token)
    this.#penalised.push(token)
    this.#dry?.accept(token)
  }

  dispose(): void {
    this.#native.dispose()
  }

  /**
   * Applying a grammar to a whole vocabulary takes up to 100 ms. So this bans the likeliest tokens that the grammar
   * refuses, and draws again. A draw that is kept only if it is allowed has the same distribution as a draw from
   * the allowed tokens alone.
   */
  async #redraw(row: LogitsRow, constraint: TokenConstraint, grammar: GrammarState): Promise<number> {
    const allows = (token: number): boolean => grammarAllows(this.context.model, grammar, token)
    const adjusted = this.#adjustments(constraint)
    for (const count of SHORTLISTS) {
      const candidates = await this.reader.top(row, count, adjusted)
      const likeliest = candidates.filter(({ logit }) => Number.isFinite(logit)).map(({ token }) => token)
      let token = likeliest.find(allows)
      if (token !== undefined && this.settings.temperature !== 0) {
        const banned = [...constraint.banned, ...likeliest.filter((candidate) => !allows(candidate))]
        token = await this.#draw(row, { ...adjusted, ...this.#biasesWith(banned) })
      }
      if (token === undefined || !allows(token)) continue
      this.accept(token, constraint)
      return token
    }
    // The library advances the grammar itself here.
    const token = await this.#run(row, { ...this.#drawing, ...adjusted, grammarEvaluationState: grammar })
    this.accept(token, { banned: [] })
    return token
  }

  /** Draws a token, without regard to a grammar. */
  async #draw(row: LogitsRow, adjusted: SamplerConfig): Promise<number> {
    const { topP, ...withoutTopP } = this.#drawing
    // Without top-k, llama.cpp's top-p takes a softmax of the whole vocabulary. An equal top-k is quicker.
    const isSlow = topP !== undefined && withoutTopP.topK === undefined && withoutTopP.temperature !== 0
    const topK = isSlow ? await this.#nucleusSize(row, topP, adjusted) : undefined
    return this.#run(row, { ...(topK ? { ...withoutTopP, topK } : this.#drawing), ...adjusted })
  }

  /** How many tokens top-p keeps, unless that is more than usual. */
  async #nucleusSize(row: LogitsRow, topP: number, adjusted: SamplerConfig): Promise<number | undefined> {
    const likeliest = await this.reader.top(row, USUAL_NUCLEUS, adjusted)
    const highest = likeliest[0]?.logit ?? 0
    let wanted = topP * (await this.reader.totalWeight(row, adjusted))
    for (const [at, { logit }] of likeliest.entries()) {
      wanted -= Math.exp(logit - highest)
      if (wanted <= 0) return at + 1
    }
    return undefined
  }

  #run(row: LogitsRow, config: SamplerConfig): Promise<number> {
    this.#native.applyConfig(config)
    return fromLlama(nativeContext(this.context).sampleToken(row, this.#native))
  }

  /** The biases and penalties. The library counts a rejected pick too, so it gets the penalised tokens each time. */
  #adjustments(constraint: TokenConstraint): SamplerConfig {
    if (this.#dry || this.#biases?.constraint !== constraint)
      this.#biases = { constraint, config: this.#biasesWith(constraint.banned) }
    const penalties = this.#penalties && {
      ...this.#penalties,
      repeatPenaltyTokens: Uint32Array.from(this.#penalised),
    }
    return { ...this.#biases.config, ...penalties }
  }

  #biasesWith(banned: readonly number[]): SamplerConfig {
    const biases = new Map<number, number>()
    for (const [token, bias] of Object.entries(this.settings.logitBias ?? {})) {
      biases.set(Number(token), bias <= -100 ? Number.NEGATIVE_INFINITY : bias)
    }
    for (const [token, penalty] of this.#dry?.penalties() ?? [])
      biases.set(token, (biases.get(token) ?? 0) - penalty)
    for (const token of banned) biases.set(token, Number.NEGATIVE_INFINITY)
    return {
      tokenBiasKeys: Uint32Array.from(biases.keys()),
      tokenBiasValues: Float32Array.from(biases.values()),
    }
  }
}
