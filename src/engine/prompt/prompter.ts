import { invalid, messageOf } from "../../../adapters/internal/errors.js"
import type { Losses } from "../../../adapters/internal/losses.js"
import { effortOf } from "../../../adapters/internal/reasoning.js"
import type { FunctionTool, InternalRequest } from "../../../adapters/internal/request.js"
import { SETTINGS, type Setting } from "../../../adapters/internal/settings.js"
import type { Capabilities } from "../../../adapters/transform/capabilities.js"
import { type JsonObject, omit } from "../../../adapters/util/json.js"
import { CALL_FORMATS, type CallFormat, type CallFormatName } from "../../output/formats.js"
import { THINKING_FORMATS, type ThinkingFormat } from "../../output/thinking-formats.js"
import { Conversation, type Dialect, type Turn, templateTool } from "./conversation.js"
import { escaperFor } from "./escape.js"
import { commonLength, probeTemplate, type Traits } from "./probe.js"
import type { Render } from "./template.js"

export interface SpecialTokens {
  control: readonly string[]
  /** Tokens such as `<tool_call>`, which the tokenizer finds in any text. */
  userDefined: readonly string[]
}

export interface Prompt {
  /** With breaks inside users' text that spells special tokens (see escape.ts). */
  text: string
  /** Where the system prompt and the tools end, which every conversation of this client shares. */
  systemEnd: number
  /** Where the generation prompt starts. The next turn may render what follows it differently. */
  historyEnd: number
  startsThinking: boolean
  /** The answer has been begun for the model. */
  continued: boolean
}

/** A request never chooses a template, or what stands in it as the conversation. */
const RESERVED = ["messages", "tools", "add_generation_prompt", "bos_token", "eos_token", "chat_template"]
const SAMPLE: Turn = { role: "user", content: "\u0001" }

/** Renders requests by one model's chat template. */
export class Prompter {
  readonly traits: Traits
  readonly format: CallFormat
  readonly thinking?: ThinkingFormat
  readonly abilities: Capabilities
  readonly #dialect: Dialect

  constructor(
    private readonly render: Render,
    source: string,
    tokens: SpecialTokens,
    chosenFormat?: CallFormatName,
  ) {
    const special = new Set([...tokens.control, ...tokens.userDefined])
    const probed = probeTemplate(render, source, (text) => special.has(text))
    this.traits = { ...probed, callFormat: chosenFormat ?? probed.callFormat }
    this.format = CALL_FORMATS[this.traits.callFormat ?? "hermes"]
    this.thinking = probed.thinking && THINKING_FORMATS[probed.thinking]
    // Some vocabularies make runs of spaces and HTML tags user-defined. Only the template's own markup matters.
    const markup = tokens.userDefined.filter((token) => /^[<[].*[>\]]$/.test(token) && source.includes(token))
    this.#dialect = {
      traits: this.traits,
      format: this.format,
      escape: escaperFor([...tokens.control, ...markup]),
      escapeOwn: escaperFor(tokens.control),
    }
    this.abilities = {
      protocol: "engine",
      issuer: "dragoman",
      settings: Object.keys(SETTINGS) as Setting[],
      toolName: /^[\w.-]{1,128}$/,
      // Mistral's templates refuse any other id, and Kimi's models write the id into the call.
      toolIds: this.traits.callFormat?.startsWith("mistral")
        ? "mistral"
        : this.traits.callFormat === "kimi"
          ? "kimi"
          : "plain",
      seals: [],
      reasoning: "any",
      media: () => false,
      mediaInResults: true,
      lateSystem: true,
      lateTools: true,
      strictTools: true,
      allowedTools: true,
      serialCalls: true,
    }
  }

  /** `request` has been through the hand-off. */
  prompt(request: InternalRequest, shownTools: readonly FunctionTool[], losses: Losses): Prompt {
    const { escape: defuse } = this.#dialect
    // The tools open the prompt, so listing one that was found later would cost the whole cache.
    const tools = defuse(shownTools.filter(({ deferred }) => !deferred).map(templateTool))
    const turns = Conversation.of(request.messages, tools, this.#dialect, losses)
    const last = turns.at(-1)
    const begun =
      last?.role === "assistant" && !last.tool_calls && turns.length > 1 ? turns.pop()?.content : undefined
    const { reasoning = {}, settings } = request
    const thinks = begun ? false : reasoning.enabled
    const variables = {
      enable_thinking: thinks,
      thinking: thinks,
      reasoning_effort:
        thinks === false ? this.thinking?.resume && "low" : effortOf(reasoning, this.traits.efforts),
      ...defuse(omit(settings.templateArguments ?? {}, RESERVED)),
      tools: tools.length > 0 && this.traits.showsTools && this.traits.callFormat ? tools : undefined,
    }
    const rendered = this.#render(variables, turns, true)
    const { systemEnd, opener } = this.#landmarks(variables, turns, rendered)
    const open = this.thinking !== undefined && rendered.trimEnd().endsWith(this.thinking.open)
    // A template that always opens the thinking has no switch, so the prompt closes it again.
    const closing = open && thinks === false ? `${this.thinking?.close}\n\n` : ""
    return {
      text: rendered + closing + (begun ?? ""),
      systemEnd,
      historyEnd: rendered.length - opener,
      startsThinking: open && !closing,
      continued: Boolean(begun),
    }
  }

  /** Found by rendering the system prompt with a short stand-in for the conversation. */
  #landmarks(
    variables: JsonObject,
    turns: readonly Turn[],
    rendered: string,
  ): { systemEnd: number; opener: number } {
    const sample = [...turns.slice(0, turns[0]?.role === "system" ? 1 : 0), SAMPLE]
    const [open, closed] = [
      this.#render(variables, sample, true),
      this.#render({ ...variables, tools: undefined }, [SAMPLE], false),
    ]
    const tail = (text: string): string => text.slice(text.lastIndexOf(SAMPLE.content))
    return {
      systemEnd: commonLength(open, rendered),
      opener: tail(open).length - commonLength(tail(open), tail(closed)),
    }
  }

  #render(variables: JsonObject, messages: readonly Turn[], add_generation_prompt: boolean): string {
    try {
      return this.render({ ...variables, messages, add_generation_prompt })
    } catch (error) {
      throw invalid("messages", `the model's chat template refuses this conversation: ${messageOf(error)}`)
    }
  }
}
