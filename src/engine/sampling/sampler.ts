import { randomInt } from "node:crypto"
import type { Settings } from "../../../adapters/internal/settings.js"
import type { Adjustments } from "./adjustments.js"
import { Candidates } from "./candidates.js"
import { type Logits, SHORTLIST_SIZE } from "./logits.js"
import { Noise } from "./noise.js"
import type { GrammarState, Sampler, TokenConstraint } from "./sampling.js"
import { Truncation } from "./truncation.js"

/** Trying a grammar on a whole vocabulary takes up to 100 ms, so it is tried on this many tokens first. */
const GRAMMAR_TRIES = [SHORTLIST_SIZE, 1024, Number.POSITIVE_INFINITY]

/**
 * Samples by the Gumbel-max trick: each candidate's logit gets noise of its own, and the highest wins. Since the
 * noise is fixed by the seed, draft layers can be given the very noise that the model will get. Where they agree
 * with the model on the probabilities, they then draft the token that it draws, at any temperature.
 */
export class TokenSampler implements Sampler {
  readonly #truncation: Truncation
  readonly #temperature: number
  readonly #seed: number
  /** How many tokens it has sampled. */
  #place = 0

  /** `scratchRow` has room for a whole row. Samplers may share one. */
  constructor(
    settings: Settings,
    private readonly adjustments: Adjustments,
    private readonly endTokens: ReadonlySet<number>,
    private readonly scratchRow: Float32Array,
  ) {
    const { temperature = 1, seed = -1 } = settings
    this.#truncation = new Truncation(settings)
    this.#temperature = temperature
    this.#seed = seed === -1 ? randomInt(2 ** 48 - 1) : seed
  }

  sample(row: Logits, constraint: TokenConstraint): number {
    const { grammar } = constraint
    const noise = new Noise(this.#seed, this.#place)
    this.adjustments.ban(constraint.banned)
    const candidates = this.#settlingShortlist(row) ?? this.#truncation.candidatesIn(this.#adjusted(row))
    let token = this.#draw(candidates, noise, grammar)
    if (token < 0 && grammar) token = this.#drawAgain(row, noise, grammar)
    if (token >= 0) this.accept(token, constraint)
    return token
  }

  accept(token: number, { grammar }: TokenConstraint): void {
    if (!this.endTokens.has(token)) grammar?.accept(token)
    this.adjustments.accept(token)
    this.#place++
  }

  guess(row: Logits, ahead: number): number {
    const shortlist = row.shortlist()
    this.adjustments.applyTo(shortlist)
    return Math.max(0, this.#draw(shortlist, new Noise(this.#seed, this.#place + ahead)))
  }

  /** The row's shortlist, adjusted and without what `grammar` refuses, unless the draw could need other tokens too. */
  #settlingShortlist(row: Logits, grammar?: GrammarState): Candidates | undefined {
    const shortlist = row.shortlist()
    // No token outside the shortlist has a higher logit than this, even after its adjustment.
    const ceiling = shortlist.lowest() + this.adjustments.largestRise
    this.adjustments.applyTo(shortlist)
    if (grammar) keepAllowed(shortlist, grammar)
    return this.#truncation.isSettledBy(shortlist, ceiling) ? shortlist : undefined
  }

  #adjusted(row: Logits): Float32Array {
    return this.adjustments.copyRow(row.all(), this.scratchRow)
  }

  /** Draws one of the tokens that survive truncation and that the grammar allows. Returns -1 if there is none. */
  #draw(candidates: Candidates, noise: Noise, grammar?: GrammarState): number {
    const { tokens, logits, length } = this.#truncation.apply(candidates, noise.uniform(-1))
    const highest = candidates.highest()
    for (let at = 0; this.#temperature > 0 && at < length; at++)
      logits[at] = ((logits[at] as number) - highest) / this.#temperature + noise.gumbel(tokens[at] as number)
    const winner = candidates.bestToken()
    if (!grammar || winner < 0 || grammar.allows(Int32Array.of(winner))[0]) return winner
    for (const count of GRAMMAR_TRIES) {
      const allowed = keepAllowed(candidates.copy().keepTop(count), grammar)
      if (allowed.length > 0 || count >= length) return allowed.bestToken()
    }
    return -1
  }

  /**
   * Draws when the grammar refuses every token that truncation left. The grammar is then applied before truncation, to
   * the likeliest tokens first.
   */
  #drawAgain(row: Logits, noise: Noise, grammar: GrammarState): number {
    const shortlist = this.#settlingShortlist(row, grammar)
    if (shortlist) return this.#draw(shortlist, noise)
    const logits = this.#adjusted(row)
    for (const count of GRAMMAR_TRIES) {
      if (!dropRefused(logits, likeliestTokens(logits, count), grammar)) continue
      const token = this.#draw(this.#truncation.candidatesIn(logits), noise, grammar)
      if (token >= 0) return token
    }
    return -1
  }
}

/** The numbers from 0 up, for as many tokens as any vocabulary has needed. */
let everyToken = new Int32Array(0)

function likeliestTokens(logits: Float32Array, count: number): Int32Array {
  if (count < logits.length) {
    const { tokens, length } = Candidates.top(logits, count)
    return tokens.subarray(0, length)
  }
  if (everyToken.length < logits.length) everyToken = new Int32Array(logits.length).map((_, token) => token)
  return everyToken.subarray(0, logits.length)
}

/** Rules out those of `tokens` that the grammar refuses. False if it refuses them all. */
function dropRefused(logits: Float32Array, tokens: Int32Array, grammar: GrammarState): boolean {
  const allowed = grammar.allows(tokens)
  for (let at = 0; at < tokens.length; at++)
    if (allowed[at] === 0) logits[tokens[at] as number] = Number.NEGATIVE_INFINITY
  return allowed.includes(1)
}

function keepAllowed(candidates: Candidates, grammar: GrammarState): Candidates {
  const allowed = grammar.allows(candidates.tokens.subarray(0, candidates.length))
  return candidates.keep((_logit, _token, at) => allowed[at] === 1)
}
