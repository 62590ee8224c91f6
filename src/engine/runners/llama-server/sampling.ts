import { ProxyError } from "../../../../adapters/internal/errors.js"
import type { NextToken } from "../../generation/completion.js"
import type { LlamaModel } from "../embedded/metadata.js"
import { startGrammar } from "../embedded/native.js"
import type { GrammarState, Sampler, Sampling } from "../sampling.js"

const onServer = (): never => {
  throw new Error("llama-server has the logits, and samples by itself")
}

const SAMPLER: Sampler = {
  sample: onServer,
  accept(_, { grammar }) {
    // A request to the server can only start a grammar from its beginning.
    if (grammar)
      throw new ProxyError("internal", "The model's process was restarted during a constrained answer")
  },
  dispose() {},
}

/** Tells llama-server how to sample. It keeps the text of each grammar, since that is what the server takes. */
export class ServerSampling implements Sampling {
  readonly logprobs = onServer
  readonly #grammars = new WeakMap<GrammarState, string>()

  constructor(private readonly model: LlamaModel) {}

  createSampler(): Sampler {
    return SAMPLER
  }

  /** It is parsed here too, so that a bad grammar is refused as on the embedded runner. */
  startGrammar(gbnf: string): GrammarState {
    const state = startGrammar(this.model, gbnf)
    this.#grammars.set(state, gbnf)
    return state
  }

  /** The sampling fields of a request to `/completion`. One that is left out has the value of the server's flag. */
  fieldsFor({ settings, constraint, room }: NextToken): object {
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
      logit_bias: [...biases],
      n_probs: logprobs === undefined ? 0 : Math.max(1, logprobs),
      grammar: constraint.grammar && this.#grammars.get(constraint.grammar),
    }
  }
}
