import { NativeGrammar } from "../llama/grammar.js"
import type { Tokenizer } from "../llama/tokenizer.js"
import type { Vocabulary } from "../prompt/vocabulary.js"
import { Adjustments } from "./adjustments.js"
import { logprobsOf } from "./logprobs.js"
import { TokenSampler } from "./sampler.js"
import type { Sampling } from "./sampling.js"

export function createSampling(tokenizer: Tokenizer, vocabulary: Vocabulary): Sampling {
  const scratchRow = new Float32Array(tokenizer.size)
  return {
    createSampler(settings, prompt) {
      const adjustments = new Adjustments(settings, prompt, (token) => vocabulary.decode([token]))
      return new TokenSampler(settings, adjustments, vocabulary.endTokens, scratchRow)
    },
    startGrammar: (gbnf) => new NativeGrammar(tokenizer, gbnf),
    logprobs: (row, token, alternatives) =>
      logprobsOf(row, token, alternatives, (id) => ({
        token: vocabulary.decode([id], [id]),
        bytes: tokenizer.bytesOf(id),
      })),
  }
}
