import type { TokenLogprob } from "../../../adapters/internal/response.js"
import type { Settings } from "../../../adapters/internal/settings.js"
import type { LogitsRow } from "./runner.js"

/** A grammar and the position reached in it. Each token that is sampled with it advances it. */
export type GrammarState = { readonly brand: "grammar state" }

/** Limits on the next token, beyond the request's own sampling settings. */
export interface TokenConstraint {
  grammar?: GrammarState
  banned: readonly number[]
}

/** Samples the tokens of one completion. */
export interface Sampler {
  /** Returns -1 if no token is possible. It is quickest when `constraint` is the same object as last time. */
  sample(row: LogitsRow, constraint: TokenConstraint): Promise<number>
  /** Goes on as if it had sampled this token, which must not end generation. Call it only before `sample`. */
  accept(token: number, constraint: TokenConstraint): void
  dispose(): void
}

/** Reads the logits that a runner's last batch produced. */
export interface Sampling {
  createSampler(settings: Settings, prompt: readonly number[], maxTokens: number): Sampler
  /** Throws if the grammar does not parse. */
  startGrammar(gbnf: string): GrammarState
  /** The model's own log probabilities for a token and its likeliest alternatives, whatever the settings. */
  logprobs(row: LogitsRow, token: number, alternatives: number): Promise<TokenLogprob>
}
