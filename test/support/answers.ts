import { filler, user } from "./engine.js"

// For tests that ask the engine in process for the same answer in two ways.

export const textsOf = ({ choices }) => choices.map(({ parts }) => parts.map(({ text }) => text).join(""))
export const logprobsOf = ({ choices }) => choices[0].logprobs.map(({ logprob }) => logprob)

/** The letters alone, so that each token is one character of the answer. */
export const LETTERS = Object.fromEntries(Array.from({ length: 26 }, (_, at) => [97 + at, 30]))

/** The prompt is longer than the test models' sliding window. */
export const ASKED = {
  messages: [user(filler(100))],
  max_tokens: 150,
  logit_bias: LETTERS,
  cache_prompt: false,
}
