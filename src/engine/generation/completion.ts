import { ProxyError } from "../../../adapters/internal/errors.js"
import type { Finish } from "../../../adapters/internal/response.js"
import type { Settings } from "../../../adapters/internal/settings.js"
import type { ChoiceWriter } from "../../../adapters/stream/choice-writer.js"
import { OutputParser, type Syntax } from "../../output/parser.js"
import { type Sink, sinkInto } from "../../output/sink.js"
import { StopFilter } from "../../output/stop-filter.js"
import { Drafter, type DraftSources, type EncodeDraft } from "../drafting/drafter.js"
import { ConstrainedDecoding, type DecodingRules } from "../grammar/constrained-decoding.js"
import { withoutImages } from "../image-tokens.js"
import type { TokenizedPrompt } from "../prompt/prompt-tokenizer.js"
import type { Vocabulary } from "../prompt/vocabulary.js"
import type { Logits } from "../sampling/logits.js"
import type { Sampler, Sampling, TokenConstraint } from "../sampling/sampling.js"
import { Detokenizer } from "./detokenizer.js"
import type { WrittenToken } from "./written-tokens.js"

/** Everything about a completion that is known before its first token. */
export interface CompletionPlan {
  prompt: TokenizedPrompt
  settings: Settings
  /** The request's limit, or what is left of the context window if that is less. */
  maxTokens: number
  syntax: Syntax
  rules: DecodingRules
  /** What the answer may repeat, besides the prompt. */
  draftSources: Omit<DraftSources, "prompt">
}

/** What a completion uses of a model. */
export interface CompletionModel {
  vocabulary: Vocabulary
  sampling: Sampling
  /** Absent if the model does not draft. */
  encodeDraft?: EncodeDraft
}

/** Writes one choice: it samples tokens, turns them into text, and parses that into thinking, text and calls. */
export class Completion {
  outputTokens = 0
  thinkingTokens = 0
  readonly drafter?: Drafter
  readonly #sampler: Sampler
  readonly #constraints: ConstrainedDecoding
  readonly #parser: OutputParser
  readonly #detokenizer: Detokenizer
  readonly #stops: StopFilter
  /** The limits on the next token. */
  #constraint: TokenConstraint
  #firstTokenAt?: number

  constructor(
    private readonly plan: CompletionPlan,
    private readonly choice: ChoiceWriter,
    private readonly model: CompletionModel,
  ) {
    const { vocabulary, sampling, encodeDraft } = model
    this.drafter =
      encodeDraft &&
      new Drafter({ ...plan.draftSources, prompt: plan.prompt.text() }, encodeDraft, plan.maxTokens)
    this.#stops = new StopFilter(plan.settings.stop ?? [])
    this.#parser = new OutputParser(plan.syntax, this.#withStopSequences(sinkInto(choice)))
    this.#constraints = new ConstrainedDecoding(plan.rules, this.#parser, vocabulary, sampling)
    this.#constraint = this.#constraints.next(0)
    const textTokens = plan.prompt.tiles ? withoutImages(plan.prompt.tokens) : plan.prompt.tokens
    this.#sampler = sampling.createSampler(plan.settings, textTokens)
    this.#detokenizer = new Detokenizer(vocabulary, textTokens)
  }

  get ended(): boolean {
    return this.choice.finish !== undefined
  }

  get tokensLeft(): number {
    return this.plan.maxTokens - this.outputTokens
  }

  /** Takes one token from a row of logits, unless the limit allows none at all. */
  sample(row: Logits): WrittenToken | undefined {
    const { settings, maxTokens } = this.plan
    const { vocabulary, sampling } = this.model
    if (maxTokens === 0) return void this.#finish("length")
    const id = this.#constraints.forcedTokens.shift() ?? this.#sampler.sample(row, this.#constraint)
    if (id < 0) throw new ProxyError("invalid-request", "No token fits both the grammar and logit_bias")
    const token: WrittenToken = { id }
    if (settings.logprobs !== undefined && !vocabulary.endTokens.has(id))
      token.logprob = sampling.logprobs(row, id, settings.logprobs)
    this.#write(token)
    return token
  }

  /** What it would sample from the draft layers' logits, after `ahead` more tokens. */
  guess(row: Logits, ahead: number): number {
    return this.#constraints.forcedTokens[ahead] ?? this.#sampler.guess(row, ahead)
  }

  /** Writes a token that was sampled before the model's process died. */
  replay(token: WrittenToken): void {
    const wasForced = this.#constraints.forcedTokens.shift() !== undefined
    if (!wasForced) this.#sampler.accept(token.id, this.#constraint)
    this.#write(token)
  }

  #finish(reason: Finish["reason"]): void {
    this.choice.finish = { reason }
    this.#parser.end(reason === "length")
    this.choice.write("text", this.#stops.flush())
    if (this.#stops.found !== undefined)
      this.choice.finish = { reason: "stop", stopSequence: this.#stops.found }
  }

  dispose(): void {
    this.#constraints.dispose()
  }

  #write({ id, logprob }: WrittenToken): void {
    const { syntax, maxTokens } = this.plan
    const { vocabulary } = this.model
    this.outputTokens++
    if (vocabulary.endTokens.has(id)) return this.#finish("stop")
    if (logprob) this.choice.addLogprobs([logprob])
    if (this.#parser.phase === "thinking") this.thinkingTokens++
    // The parser gets only those control tokens that are markup. The others never show.
    const control = vocabulary.controlText.get(id)
    const isShown = control === undefined || syntax.hidden?.includes(control)
    const text = isShown ? this.#detokenizer.push(id) : ""
    if (isShown) this.#parser.push(text)
    this.drafter?.observe(id, control ?? text, this.#constraint.grammar !== undefined)
    if (this.#stops.found !== undefined) return this.#finish("stop")
    if (this.outputTokens >= maxTokens || this.#endsLinePastDeadline(text)) return this.#finish("length")
    this.#constraint = this.#constraints.next(this.outputTokens)
  }

  #endsLinePastDeadline(text: string): boolean {
    const { maxDecodeMs = 0 } = this.plan.settings
    if (maxDecodeMs <= 0) return false
    this.#firstTokenAt ??= performance.now()
    return text.includes("\n") && performance.now() - this.#firstTokenAt > maxDecodeMs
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
