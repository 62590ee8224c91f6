import type { LlamaContext } from "node-llama-cpp"
import type { Vocabulary } from "../../prompt/vocabulary.js"
import type { Sampling } from "../sampling.js"
import { LogitReader } from "./logit-reader.js"
import { LogprobReader } from "./logprobs.js"
import { startGrammar } from "./native.js"
import { EmbeddedSampler } from "./sampler.js"

/** Its samplers share one reader of logits, so only one of them may be sampling at a time. */
export function createSampling(context: LlamaContext, vocabulary: Vocabulary): Sampling {
  const logits = new LogitReader(context)
  const logprobs = new LogprobReader(context.model, vocabulary, logits)
  return {
    createSampler: (settings, prompt, maxTokens) =>
      new EmbeddedSampler(context, logits, settings, prompt, maxTokens),
    startGrammar: (gbnf) => startGrammar(context.model, gbnf),
    logprobs: (row, token, alternatives) => logprobs.read(row, token, alternatives),
  }
}
