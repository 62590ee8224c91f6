import { ProxyError } from "../../../adapters/internal/errors.js"
import type { Finish } from "../../../adapters/internal/response.js"
import type { Settings } from "../../../adapters/internal/settings.js"
import type { ChoiceWriter } from "../../../adapters/stream/choice-writer.js"
import { OutputParser, type Syntax } from "../../output/parser.js"
import { type Sink, sinkInto } from "../../output/sink.js"
import { StopFilter } from "../../output/stop-filter.js"
import { ConstrainedDecoding, type DecodingRules } from "../grammar/constrained-decoding.js"
import type { TokenizedPrompt } from "../prompt/prompt-tokenizer.js"
import type { Vocabulary } from "../prompt/vocabulary.js"
import type { LogitsRow } from "../runners/runner.js"
import type { Sampler, Sampling } from "../runners/sampling.js"
import { Detokenizer } from "./detokenizer.js"

/** Everything about a completion that is known before its first token. */
export interface CompletionPlan {
  prompt: TokenizedPrompt
  settings: Settings
  /** The request's limit, or what is left of the context window if that is less. */
  maxTokens: number
  syntax: Syntax
  rules: DecodingRules
}

/** What a completion uses of a model. */
export interface CompletionModel {
  vocabulary: Vocabulary
  sampling: Sampling
}

/** Writes one choice: it samples tokens, turns them into text, and parses that into thinking, text and calls. */
export class Completion {
  outputTokens = 0
  thinkingTokens = 0
  readonly #sampler: Sampler
  readonly #constraints: ConstrainedDecoding
  readonly #parser: OutputParser
  readonly #detokenizer: Detokenizer
  readonly #stops: StopFilter

  constructor(
    private readonly plan: CompletionPlan,
    private readonly choice: ChoiceWriter,
    private readonly model: CompletionModel,
  ) {
    const { vocabulary, sampling } = model
    this.#stops = new StopFilter(plan.settings.stop ?? [])
    this.#parser = new OutputParser(plan.syntax, this.#withStopSequences(sinkInto(choice)))
    this.#constraints = new ConstrainedDecoding(plan.rules, this.#parser, vocabulary, sampling)
    this.#sampler = sampling.createSampler(plan.settings, plan.prompt.tokens, plan.maxTokens)
    this.#detokenizer = new Detokenizer(vocabulary, plan.prompt.tokens)
  }

  /** Takes one token from a row of logits. Returns it, or `undefined` if the completion has ended. */
  async sample(row: LogitsRow): Promise<number | undefined> {
    const { settings, syntax, maxTokens } = this.plan
    const { vocabulary, sampling } = this.model
    if (maxTokens === 0) return this.#finish("length")
    const constraint = this.#constraints.next(this.outputTokens)
    const token = this.#constraints.forcedTokens.shift() ?? (await this.#sampler.sample(row, constraint))
    if (token < 0) throw new ProxyError("invalid-request", "No token fits both the grammar and logit_bias")
    this.outputTokens++
    if (vocabulary.endTokens.has(token)) return this.#finish("stop")
    if (settings.logprobs !== undefined)
      this.choice.addLogprobs([await sampling.logprobs(row, token, settings.logprobs)])
    if (this.#parser.phase === "thinking") this.thinkingTokens++
    // The parser gets only those control tokens that are markup. The others never show.
    const control = vocabulary.controlText.get(token)
    if (control === undefined || syntax.hidden?.includes(control))
      this.#parser.push(this.#detokenizer.push(token))
    if (this.#stops.found !== undefined) return this.#finish("stop")
    return this.outputTokens < maxTokens ? token : this.#finish("length")
  }

  dispose(): void {
    this.#sampler.dispose()
  }

  #finish(reason: Finish["reason"]): undefined {
    this.choice.finish = { reason }
    this.#parser.end(reason === "length")
    this.choice.write("text", this.#stops.flush())
    if (this.#stops.found !== undefined)
      this.choice.finish = { reason: "stop", stopSequence: this.#stops.found }
  }

  /** Stop sequences apply to the answer's text alone. They would cut thinking or a call's arguments short. */
  #withStopSequences(sink: Sink): Sink {
    const stops = this.#stops
    return {
      ...sink,
      write: (type, text) => sink.write(type, type === "text" ? stops.push(text) : text),
      openCall(name) {
        sink.write("text", stops.flush())
        if (stops.found === undefined) sink.openCall(name)
      },
    }
  }
}
