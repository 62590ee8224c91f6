import type { Settings } from "../../../adapters/internal/settings.js"

/** A repetition is followed back this far, which bounds the work for one token. */
const LONGEST_MATCH = 64
/** The penalty stays finite, so that a token which a grammar requires can still be drawn. */
const LARGEST_PENALTY = 1e6
const DEFAULT_BREAKERS = ["\n", ":", '"', "*"]

/**
 * DRY, with llama.cpp's defaults. If the text ends in a sequence that has occurred before, the token that followed it
 * then is penalised, and more so the longer the sequence is.
 */
export class DryPenalty {
  readonly #tokens: number[]
  readonly #breakers: string[]
  readonly #texts = new Map<number, string>()

  constructor(
    private readonly settings: Settings,
    prompt: readonly number[],
    private readonly detokenize: (token: number) => string,
  ) {
    this.#tokens = [...prompt]
    this.#breakers = (settings.drySequenceBreakers ?? DEFAULT_BREAKERS).filter((text) => text !== "")
  }

  accept(token: number): void {
    this.#tokens.push(token)
  }

  /** What to subtract from the logits of the next token's candidates. */
  penalties(): Map<number, number> {
    const { dryMultiplier = 0, dryBase = 1.75, dryAllowedLength = 2 } = this.settings
    const penalties = new Map<number, number>()
    if (dryBase < 1) return penalties
    for (const [token, length] of this.#repetitions(Math.max(dryAllowedLength, 1))) {
      if (this.#hasBreaker(this.#textOf(token))) continue
      penalties.set(token, Math.min(dryMultiplier * dryBase ** (length - dryAllowedLength), LARGEST_PENALTY))
    }
    return penalties
  }

  /** For each token, the longest repetition that it would extend, if that has at least `least` tokens. */
  #repetitions(least: number): Map<number, number> {
    const tokens = this.#tokens
    const { dryWindow = -1 } = this.settings
    const start = dryWindow < 0 ? 0 : Math.max(tokens.length - dryWindow, 0)
    const longest = this.#tokensSinceBreaker()
    const lengths = new Map<number, number>()
    for (let next = start + least; next < tokens.length; next++) {
      const most = Math.min(longest, next - start)
      let length = 0
      while (length < most && tokens[next - 1 - length] === tokens[tokens.length - 1 - length]) length++
      const token = tokens[next] as number
      if (length >= least && length > (lengths.get(token) ?? 0)) lengths.set(token, length)
    }
    return lengths
  }

  #tokensSinceBreaker(): number {
    const latest = this.#tokens.slice(-LONGEST_MATCH).reverse()
    let text = ""
    for (const [count, token] of latest.entries()) {
      text = this.#textOf(token) + text
      if (this.#hasBreaker(text)) return count
    }
    return latest.length
  }

  #hasBreaker(text: string): boolean {
    return this.#breakers.some((breaker) => text.includes(breaker))
  }

  #textOf(token: number): string {
    const text = this.#texts.get(token) ?? this.detokenize(token)
    this.#texts.set(token, text)
    return text
  }
}
