import type { TokenLogprob } from "../../../adapters/internal/response.js"
import type { Settings } from "../../../adapters/internal/settings.js"
import type { Logits } from "./logits.js"

/** A grammar and the position reached in it. */
export interface GrammarState {
  /** For each of these tokens, 1 if it may come next, and else 0. */
  allows(tokens: Int32Array): Uint8Array
  /** Moves past a token that it allows. */
  accept(token: number): void
  dispose(): void
}

/** Limits on the next token, beyond the request's own sampling settings. */
export interface TokenConstraint {
  grammar?: GrammarState
  banned: readonly number[]
}

/** Samples the tokens of one completion. */
export interface Sampler {
  /** Returns -1 if no token is possible. It is quickest when `constraint` is the same object as last time. */
  sample(row: Logits, constraint: TokenConstraint): number
  /** Goes on as if it had sampled this token. */
  accept(token: number, constraint: TokenConstraint): void
  /** What it would sample from a draft's logits, after `ahead` more tokens. It changes nothing. */
  guess(row: Logits, ahead: number): number
}

/** How one model's tokens are chosen. */
export interface Sampling {
  createSampler(settings: Settings, prompt: readonly number[]): Sampler
  /** Throws if the grammar does not parse. The caller must dispose of the result. */
  startGrammar(gbnf: string): GrammarState
  /** The model's own log probabilities for a token and its likeliest alternatives, whatever the settings. */
  logprobs(row: Logits, token: number, alternatives: number): TokenLogprob
}
