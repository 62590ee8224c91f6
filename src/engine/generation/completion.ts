import type { LlamaModel } from "node-llama-cpp"
import { ProxyError } from "../../../adapters/internal/errors.js"
import type { Finish } from "../../../adapters/internal/response.js"
import type { Settings } from "../../../adapters/internal/settings.js"
import type { ChoiceWriter } from "../../../adapters/stream/choice-writer.js"
import { OutputParser, type Syntax } from "../../output/parser.js"
import { type Sink, sinkInto } from "../../output/sink.js"
import { StopFilter } from "../../output/stop-filter.js"
import { Steering, type SteeringPlan } from "../grammar/constrained-decoding.js"
import type { LogprobReader } from "../runners/embedded/logprobs.js"
import { type NativeContext, startGrammar } from "../runners/embedded/native.js"
import { Sampler } from "../runners/embedded/sampler.js"
import { Detokenizer, type Vocabulary } from "../runners/embedded/vocabulary.js"

export interface GenerationPlan {
  prompt: readonly number[]
  settings: Settings
  /** The most tokens to write: the caller's cap, or what is left of the window. */
  room: number
  syntax: Syntax
  steering: SteeringPlan
}

export interface GenerationTools {
  model: LlamaModel
  vocabulary: Vocabulary
  logprobs: () => LogprobReader
}

/** One answer in the making: from logits to tokens, to text, to thinking, text and calls. */
export class Generation {
  written = 0
  thinkingTokens = 0
  readonly #sampler: Sampler
  readonly #steering: Steering
  readonly #parser: OutputParser
  readonly #detokenizer: Detokenizer
  readonly #stops: StopFilter

  constructor(
    private readonly plan: GenerationPlan,
    private readonly choice: ChoiceWriter,
    private readonly tools: GenerationTools,
  ) {
    const { model, vocabulary } = tools
    this.#stops = new StopFilter(plan.settings.stop ?? [])
    this.#parser = new OutputParser(plan.syntax, this.#stopAware(sinkInto(choice)))
    this.#steering = new Steering(plan.steering, this.#parser, vocabulary, (gbnf) =>
      startGrammar(model, gbnf),
    )
    this.#sampler = new Sampler(model, plan.settings, plan.prompt, plan.room)
    this.#detokenizer = new Detokenizer(vocabulary, plan.prompt)
  }

  /** Takes one token from a row of logits. Returns it, or `undefined` if the answer is complete. */
  async step(context: NativeContext, row: number): Promise<number | undefined> {
    const { settings, syntax, room } = this.plan
    const { vocabulary } = this.tools
    if (room === 0) return this.#finish("length")
    const restraint = this.#steering.next(this.written)
    const token = this.#steering.forced.shift() ?? (await this.#sampler.sample(context, row, restraint))
    if (token < 0) throw new ProxyError("invalid-request", "No token fits both the grammar and logit_bias")
    this.written++
    if (vocabulary.endings.has(token)) return this.#finish("stop")
    if (settings.logprobs !== undefined) {
      this.choice.addLogprobs([await this.tools.logprobs().read(context, row, token, settings.logprobs)])
    }
    if (this.#parser.phase === "thinking") this.thinkingTokens++
    const control = vocabulary.controlText.get(token)
    if (control === undefined || syntax.hidden?.includes(control))
      this.#parser.push(this.#detokenizer.push(token))
    if (this.#stops.found !== undefined) return this.#finish("stop")
    return this.written < room ? token : this.#finish("length")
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

  /** Stop sequences apply to the answer's text. In thinking or in a call's arguments they would only do harm. */
  #stopAware(sink: Sink): Sink {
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
