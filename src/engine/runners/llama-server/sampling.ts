import { ProxyError } from "../../../../adapters/internal/errors.js"
import type { Settings } from "../../../../adapters/internal/settings.js"
import type { NextToken } from "../../generation/completion.js"
import { NativeGrammar } from "../../llama/grammar.js"
import type { Tokenizer } from "../../llama/tokenizer.js"
import type { GrammarState, Sampler, Sampling } from "../../sampling/sampling.js"

const onServer = (): never => {
  throw new Error("llama-server has the logits, and samples by itself")
}

const SAMPLER: Sampler = {
  sample: onServer,
  guess: onServer,
  accept(_, { grammar }) {
    // A request to the server can only start a grammar from its beginning.
    if (grammar)
      throw new ProxyError("internal", "The model's process was restarted during a constrained answer")
  },
}

/** llama-server refuses an empty list of breakers, and no text holds this one. */
const NO_BREAKERS = ["\uFFFF"]

/** The server allocates each window, and no longer takes -1 for all. `most` is how many tokens there can be. */
function repetitionFields(settings: Settings, most: number): object {
  const { repeatWindow, dryWindow = -1, dryAllowedLength, drySequenceBreakers: breakers } = settings
  const window = (asked: number): number => (asked < 0 ? most : Math.min(asked, most))
  return {
    repeat_last_n: repeatWindow && window(repeatWindow),
    dry_multiplier: settings.dryMultiplier,
    dry_base: settings.dryBase,
    dry_allowed_length: dryAllowedLength && window(Math.max(dryAllowedLength, 0)),
    dry_penalty_last_n: settings.dryMultiplier && window(dryWindow),
    dry_sequence_breakers: breakers?.length === 0 ? NO_BREAKERS : breakers,
  }
}

/** Tells llama-server how to sample. */
export class ServerSampling implements Sampling {
  readonly logprobs = onServer

  constructor(private readonly tokenizer: Tokenizer) {}

  createSampler(): Sampler {
    return SAMPLER
  }

  /** It is parsed here too, so that a bad grammar is refused as on the embedded runner. */
  startGrammar(gbnf: string): GrammarState {
    return new NativeGrammar(this.tokenizer, gbnf)
  }

  /** The sampling fields of a request to `/completion`. One that is left out has the value of the server's flag. */
  fieldsFor({ settings, constraint, room }: NextToken, promptLength: number): object {
    const { seed = -1, topK, repeatPenalty, logprobs } = settings
    const biases = new Map<number, number | false>()
    for (const [token, bias] of Object.entries(settings.logitBias ?? {}))
      biases.set(Number(token), bias > -100 && bias)
    for (const token of constraint.banned) biases.set(token, false)
    return {
      n_predict: settings.maxTokens === undefined ? undefined : room,
      temperature: settings.temperature,
      top_k: topK && Math.min(Math.max(topK, 0), 2 ** 31 - 1),
      top_p: settings.topP,
      min_p: settings.minP,
      // llama.cpp takes the highest 32-bit seed to mean "random".
      seed: seed === -1 ? -1 : Math.abs(seed) % (2 ** 32 - 1),
      repeat_penalty: repeatPenalty === undefined || repeatPenalty > 0 ? repeatPenalty : 1,
      presence_penalty: settings.presencePenalty,
      frequency_penalty: settings.frequencyPenalty,
      xtc_probability: settings.xtcProbability,
      xtc_threshold: settings.xtcThreshold,
      ...repetitionFields(settings, promptLength + room),
      logit_bias: [...biases],
      n_probs: logprobs === undefined ? 0 : Math.max(1, logprobs),
      grammar: constraint.grammar?.gbnf,
    }
  }
}
