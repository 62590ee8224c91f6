import type { Settings } from "../../../adapters/internal/settings.js"
import type { Candidates } from "./candidates.js"
import { DryPenalty } from "./dry.js"

/** llama.cpp's window for its repetition penalty. OpenAI's two penalties look at the whole answer. */
const REPEAT_WINDOW = 64
/** A `logit_bias` of this or less bans its token. */
const BANNING_BIAS = -100

/** What changes single tokens' logits in one answer: `logit_bias`, bans and the penalties. */
export class Adjustments {
  readonly #biases = new Map<number, number>()
  #banned: { list: readonly number[]; set: ReadonlySet<number> } = { list: [], set: new Set() }
  readonly #repeat: number
  readonly #presence: number
  readonly #frequency: number
  /** How many of the latest tokens the penalties look at. */
  readonly #window: number
  readonly #history: number[] = []
  /** How often each token occurs in that window. */
  readonly #counts = new Map<number, number>()
  readonly #dry?: DryPenalty
  /** For the next token. */
  #dryPenalties?: Map<number, number>
  /** The most by which any logit can rise. */
  readonly largestRise: number = 0

  constructor(settings: Settings, prompt: readonly number[], detokenize: (token: number) => string) {
    const { repeatWindow = REPEAT_WINDOW, repeatPenalty = 1, dryMultiplier = 0 } = settings
    this.#repeat = repeatWindow === 0 || repeatPenalty <= 0 ? 1 : repeatPenalty
    this.#presence = settings.presencePenalty ?? 0
    this.#frequency = settings.frequencyPenalty ?? 0
    this.#window = this.#repeat === 1 || repeatWindow < 0 ? Number.POSITIVE_INFINITY : repeatWindow
    if (this.#repeat !== 1) for (const token of prompt.slice(-this.#window)) this.#count(token)
    if (dryMultiplier > 0) this.#dry = new DryPenalty(settings, prompt, detokenize)
    for (const [token, bias] of Object.entries(settings.logitBias ?? {})) {
      this.#biases.set(Number(token), bias <= BANNING_BIAS ? Number.NEGATIVE_INFINITY : bias)
      this.largestRise = Math.max(this.largestRise, bias)
    }
    if (this.#repeat < 1 || this.#presence < 0 || this.#frequency < 0)
      this.largestRise = Number.POSITIVE_INFINITY
  }

  /** Replaces the banned tokens. */
  ban(list: readonly number[]): void {
    if (list !== this.#banned.list) this.#banned = { list, set: new Set(list) }
  }

  accept(token: number): void {
    if (this.#repeat !== 1 || this.#presence !== 0 || this.#frequency !== 0) this.#count(token)
    this.#dry?.accept(token)
    this.#dryPenalties = undefined
  }

  applyTo({ tokens, logits, length }: Candidates): void {
    if (this.#adjustedTokens().every(({ size }) => size === 0)) return
    for (let at = 0; at < length; at++) logits[at] = this.#adjust(tokens[at] as number, logits[at] as number)
  }

  /** Writes a whole row, adjusted, into `target`. */
  copyRow(row: Float32Array, target: Float32Array): Float32Array {
    target.set(row)
    for (const tokens of this.#adjustedTokens())
      for (const token of tokens.keys()) target[token] = this.#adjust(token, row[token] as number)
    return target
  }

  #adjustedTokens(): (ReadonlySet<number> | ReadonlyMap<number, number>)[] {
    this.#dryPenalties ??= this.#dry?.penalties()
    const always = [this.#banned.set, this.#biases, this.#counts]
    return this.#dryPenalties ? [...always, this.#dryPenalties] : always
  }

  #adjust(token: number, logit: number): number {
    if (this.#banned.set.has(token)) return Number.NEGATIVE_INFINITY
    const biased = logit + (this.#biases.get(token) ?? 0) - (this.#dryPenalties?.get(token) ?? 0)
    const count = this.#counts.get(token)
    if (!count) return biased
    const damped = biased > 0 ? biased / this.#repeat : biased * this.#repeat
    return damped - this.#presence - count * this.#frequency
  }

  #count(token: number): void {
    const counts = this.#counts
    this.#history.push(token)
    counts.set(token, (counts.get(token) ?? 0) + 1)
    const expired = this.#history[this.#history.length - 1 - this.#window]
    if (expired !== undefined) counts.set(expired, (counts.get(expired) ?? 0) - 1)
  }
}
