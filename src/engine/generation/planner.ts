import { contextOverflow, invalid } from "../../../adapters/internal/errors.js"
import type { Losses } from "../../../adapters/internal/losses.js"
import type { FunctionTool, InternalRequest } from "../../../adapters/internal/request.js"
import type { Settings } from "../../../adapters/internal/settings.js"
import { answerHeaderOf } from "../../output/formats.js"
import type { Syntax } from "../../output/parser.js"
import { openingsOf } from "../../output/read-calls.js"
import { outlineOf } from "../drafting/outline.js"
import { callMarkerOf, type DecodingRules } from "../grammar/constrained-decoding.js"
import { RequestGrammar } from "../grammar/request-grammar.js"
import { PromptTokenizer, type TokenizedPrompt } from "../prompt/prompt-tokenizer.js"
import type { Prompter } from "../prompt/prompter.js"
import { checkTokens } from "../prompt/vocabulary.js"
import type { ImageReader } from "../runner.js"
import type { CompletionModel, CompletionPlan } from "./completion.js"

const MAX_TOP_LOGPROBS = 100
const PREDICTION_CHARACTERS_PER_TOKEN = 8

/**
 * Works out a request's prompts, settings and grammars before it is queued, and refuses what cannot be done.
 * Requests must have been through `transformRequest`.
 */
export class Planner {
  readonly #tokenizer: PromptTokenizer
  /** The control tokens that are part of this model's markup for thinking and calls. */
  readonly #markupTokens: string[]
  /** The control tokens that are neither markup nor end generation. */
  readonly #otherControlTokens: number[]
  /** The single token that opens a call, if the model has one. */
  readonly #callToken?: number

  constructor(
    private readonly model: CompletionModel,
    private readonly prompter: Prompter,
    private readonly defaults: Settings,
    private readonly contextSize: number,
    images?: ImageReader,
  ) {
    const { vocabulary } = model
    const markup = JSON.stringify([prompter.format, prompter.thinking]).replaceAll('\\"', '"')
    this.#tokenizer = new PromptTokenizer(vocabulary, prompter, contextSize, images)
    this.#markupTokens = vocabulary.control.filter((token) => markup.includes(token))
    this.#otherControlTokens = [...vocabulary.controlText]
      .filter(([id, text]) => !vocabulary.endTokens.has(id) && !this.#markupTokens.includes(text))
      .map(([id]) => id)
    const marker = callMarkerOf(openingsOf(prompter.format)[0] ?? "")
    this.#callToken = marker === undefined ? undefined : vocabulary.specialToken(marker)
  }

  prompts(request: InternalRequest, losses: Losses): Iterable<TokenizedPrompt> {
    // With tool_choice "none", banning the call token lets the tools stay in the prompt, which keeps it cached.
    const hidesTools = request.toolChoice?.type === "none" && this.#callToken === undefined
    return this.#tokenizer.tokenize(
      this.prompter.withDefaultThinking(request),
      hidesTools ? [] : functionsOf(request),
      losses,
    )
  }

  plan(request: InternalRequest, losses: Losses): CompletionPlan[] {
    const settings = this.#settings(request)
    return Array.from(this.prompts(request, losses), (prompt) => {
      const { length } = prompt.tokens
      // A prompt that fills the window exactly leaves no room for an answer.
      if (length >= this.contextSize)
        throw contextOverflow(length, length > this.contextSize ? this.contextSize : length - 1)
      const syntax = prompt.chat ? this.#syntax(request, prompt) : {}
      const maxTokens = Math.min(settings.maxTokens ?? Number.POSITIVE_INFINITY, this.contextSize - length)
      const rules = this.#rules(request, prompt, syntax, losses)
      // An answer that repeats more of the prediction than this could not fit in the context.
      const prediction = request.prediction?.slice(0, this.contextSize * PREDICTION_CHARACTERS_PER_TOKEN)
      const draftSources = { prediction, outline: () => outlineOf(syntax.calls, request.format) }
      return { prompt, settings, maxTokens, syntax, rules, draftSources }
    })
  }

  #settings(request: InternalRequest): Settings {
    const given = Object.entries(request.settings).filter(([, value]) => value !== undefined)
    const settings: Settings = { ...this.defaults, ...Object.fromEntries(given) }
    checkTokens(Object.keys(settings.logitBias ?? {}).map(Number), this.model.vocabulary, "logit_bias")
    if ((settings.temperature ?? 0) < 0) throw invalid("temperature", "must not be negative")
    if ((settings.logprobs ?? 0) > MAX_TOP_LOGPROBS)
      throw invalid("top_logprobs", `must be at most ${MAX_TOP_LOGPROBS}`)
    return settings
  }

  /** The markup that the parser looks for in the answer. */
  #syntax(request: InternalRequest, { chat }: TokenizedPrompt): Syntax {
    const { toolChoice: choice } = request
    const allowed = choice?.type === "tool" ? [choice.name] : choice?.type === "none" ? [] : choice?.allowed
    const callable = functionsOf(request).filter(({ name }) => !allowed || allowed.includes(name))
    if (callable.length === 0 && allowed?.length)
      throw invalid("tool_choice", "names a tool that is not in tools")
    const tools = new Map(
      callable.map(({ name, parameters, enforced }) => [
        name,
        enforced ?? parameters ?? { type: "object", properties: {} },
      ]),
    )
    const thinking = chat?.continued ? undefined : this.prompter.thinking
    const calls = tools.size > 0 ? { formats: [this.prompter.format], tools } : undefined
    return {
      thinking,
      startsThinking: chat?.startsThinking,
      calls,
      answerHeader: chat?.continued ? undefined : answerHeaderOf(this.prompter.format),
      hidden: thinking || calls ? this.#markupTokens : [],
    }
  }

  #rules(request: InternalRequest, { chat }: TokenizedPrompt, syntax: Syntax, losses: Losses): DecodingRules {
    const { settings, reasoning, toolChoice } = this.prompter.withDefaultThinking(request)
    const { thinking, calls, answerHeader } = syntax
    const mayThink = reasoning?.enabled !== false && !chat?.text.trimEnd().endsWith(thinking?.close ?? "")
    const grammar = new RequestGrammar(
      request,
      {
        calls: calls && { format: this.prompter.format, tools: calls.tools },
        thinking,
        mayThink,
        answerHeader,
      },
      losses,
    )
    const budget = reasoning?.enabled === false ? 0 : reasoning?.budget
    return {
      grammar,
      bannedWithoutGrammar:
        toolChoice?.type === "none" && this.#callToken !== undefined ? [this.#callToken] : [],
      bannedWithGrammar: this.#otherControlTokens,
      minTokens: settings.ignoreEos ? Number.POSITIVE_INFINITY : (settings.minTokens ?? 0),
      thinkingLimit:
        thinking && budget !== undefined && budget >= 0
          ? { tokens: budget, closing: this.prompter.thinkingEnd }
          : undefined,
    }
  }
}

/** `transformRequest` has turned every other kind of tool into a function, or dropped it. */
function functionsOf({ tools }: InternalRequest): FunctionTool[] {
  return tools.filter((tool) => tool.type === "function")
}
