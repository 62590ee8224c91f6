import { contextOverflow, invalid, messageOf } from "../../../adapters/internal/errors.js"
import type { Losses } from "../../../adapters/internal/losses.js"
import type { FunctionTool, InternalRequest } from "../../../adapters/internal/request.js"
import type { Settings } from "../../../adapters/internal/settings.js"
import type { Syntax } from "../../output/parser.js"
import { openingsOf } from "../../output/read-calls.js"
import type { SteeringPlan } from "../grammar/constrained-decoding.js"
import { Constraints } from "../grammar/request-grammar.js"
import { checkTokens, type Input, InputMaker } from "../prompt/prompt-tokenizer.js"
import type { Prompter } from "../prompt/prompter.js"
import { startGrammar } from "../runners/embedded/native.js"
import type { GenerationPlan, GenerationTools } from "./completion.js"

const MAX_ALTERNATIVES = 100

export interface Planned {
  input: Input
  plan: GenerationPlan
}

/** Works out everything about a request that can be known before its first token, and refuses what cannot be done. */
export class Planner {
  readonly #inputs: InputMaker
  /** The control tokens that are part of this model's markup for thinking and calls, and the others. */
  readonly #markupTokens: string[]
  readonly #meaningless: number[]
  /** The one token that opens a call, where there is such a token. */
  readonly #callToken?: number

  constructor(
    private readonly tools: GenerationTools,
    private readonly prompter: Prompter,
    private readonly defaults: Settings,
    private readonly contextSize: number,
  ) {
    const { model, vocabulary } = tools
    const markup = JSON.stringify([prompter.format, prompter.thinking]).replaceAll('\\"', '"')
    this.#inputs = new InputMaker(model, vocabulary, prompter)
    this.#markupTokens = vocabulary.control.filter((token) => markup.includes(token))
    this.#meaningless = [...vocabulary.controlText]
      .filter(([id, text]) => !vocabulary.endings.has(id) && !this.#markupTokens.includes(text))
      .map(([id]) => id)
    const marker = /^(<[^>]*>|\[\w+\])/.exec(openingsOf(prompter.format)[0] ?? "")?.[0] ?? ""
    this.#callToken = /call|tool|action/i.test(marker) ? vocabulary.specialToken(marker) : undefined
  }

  /** `request` has been through the hand-off. */
  inputs(request: InternalRequest, losses: Losses): Input[] {
    // Tools that may not be called stay in the prompt, and so in the cache, if a ban can keep the model from them.
    const hidden = request.toolChoice?.type === "none" && this.#callToken === undefined
    return this.#inputs.make(request, hidden ? [] : functionsOf(request), losses)
  }

  plan(request: InternalRequest, losses: Losses): Planned[] {
    const said = Object.entries(request.settings).filter(([, value]) => value !== undefined)
    const settings: Settings = { ...this.defaults, ...Object.fromEntries(said) }
    checkTokens(Object.keys(settings.logitBias ?? {}).map(Number), this.tools.vocabulary, "logit_bias")
    if ((settings.temperature ?? 0) < 0) throw invalid("temperature", "must not be negative")
    if ((settings.logprobs ?? 0) > MAX_ALTERNATIVES)
      throw invalid("top_logprobs", `must be at most ${MAX_ALTERNATIVES}`)
    return this.inputs(request, losses).map((input) => {
      const { length } = input.tokens
      // A prompt that fills the window exactly leaves no room for an answer.
      if (length >= this.contextSize)
        throw contextOverflow(length, length > this.contextSize ? this.contextSize : length - 1)
      const syntax = input.chat ? this.#syntax(request, input) : {}
      const room = Math.min(settings.maxTokens ?? Number.POSITIVE_INFINITY, this.contextSize - length)
      return {
        input,
        plan: {
          prompt: input.tokens,
          settings,
          room,
          syntax,
          steering: this.#steering(request, input, syntax, losses),
        },
      }
    })
  }

  #syntax(request: InternalRequest, { chat }: Input): Syntax {
    const { toolChoice: choice } = request
    const allowed = choice?.type === "tool" ? [choice.name] : choice?.type === "none" ? [] : choice?.allowed
    const callable = functionsOf(request).filter(({ name }) => !allowed || allowed.includes(name))
    if (callable.length === 0 && allowed?.length)
      throw invalid("tool_choice", "names a tool that is not in tools")
    const tools = new Map(
      callable.map(({ name, parameters }) => [name, parameters ?? { type: "object", properties: {} }]),
    )
    return {
      thinking: chat?.continued ? undefined : this.prompter.thinking,
      startsThinking: chat?.startsThinking,
      calls: tools.size > 0 ? { formats: [this.prompter.format], tools } : undefined,
      hidden:
        chat?.continued && tools.size === 0
          ? []
          : this.prompter.thinking || tools.size > 0
            ? this.#markupTokens
            : [],
    }
  }

  #steering(request: InternalRequest, input: Input, syntax: Syntax, losses: Losses): SteeringPlan {
    const { settings, reasoning, toolChoice } = request
    const { thinking, calls } = syntax
    const mayThink =
      reasoning?.enabled !== false && !input.chat?.text.trimEnd().endsWith(thinking?.close ?? "")
    const constraints = new Constraints(
      request,
      { calls: calls && { format: this.prompter.format, tools: calls.tools }, thinking, mayThink },
      losses,
    )
    if (settings.grammar) this.#checkGrammar(settings.grammar)
    const budget = reasoning?.enabled === false ? 0 : reasoning?.budget
    return {
      constraints,
      banned: toolChoice?.type === "none" && this.#callToken !== undefined ? [this.#callToken] : [],
      meaningless: this.#meaningless,
      minTokens: settings.ignoreEos ? Number.POSITIVE_INFINITY : (settings.minTokens ?? 0),
      thinkingLimit:
        thinking && budget !== undefined && budget >= 0
          ? { tokens: budget, closing: `\n${thinking.close}` }
          : undefined,
    }
  }

  #checkGrammar(gbnf: string): void {
    try {
      startGrammar(this.tools.model, gbnf)
    } catch (error) {
      throw invalid("grammar", `is not valid GBNF with a root rule (${messageOf(error)})`)
    }
  }
}

/** The hand-off has turned every other kind of tool into a function, or dropped it. */
function functionsOf({ tools }: InternalRequest): FunctionTool[] {
  return tools.filter((tool) => tool.type === "function")
}
