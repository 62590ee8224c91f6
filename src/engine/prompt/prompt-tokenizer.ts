import type { LlamaModel } from "node-llama-cpp"
import { invalid } from "../../../adapters/internal/errors.js"
import type { Losses } from "../../../adapters/internal/losses.js"
import { joinText } from "../../../adapters/internal/parts.js"
import type { FunctionTool, InternalRequest, RawPrompt } from "../../../adapters/internal/request.js"
import type { Vocabulary } from "../runners/embedded/vocabulary.js"
import type { Landmark } from "../scheduler/scheduler.js"
import { withoutBreaks } from "./escape.js"
import type { Prompt, Prompter } from "./prompter.js"

/** One prompt, in tokens. */
export interface Input {
  tokens: number[]
  landmarks: [length: number, kind: Landmark][]
  /** The text as the model reads it. */
  text(): string
  /** Set where a chat template made it. */
  chat?: Prompt
  infill?: boolean
}

export function checkTokens(tokens: readonly number[], vocabulary: Vocabulary, param: string): void {
  const stray = tokens.find((token) => !Number.isInteger(token) || token < 0 || token >= vocabulary.size)
  if (stray !== undefined)
    throw invalid(param, `${stray} is no token of this model, which has ${vocabulary.size}`)
}

/** Turns requests into tokens. */
export class InputMaker {
  constructor(
    private readonly model: LlamaModel,
    private readonly vocabulary: Vocabulary,
    private readonly prompter: Prompter,
  ) {}

  make(request: InternalRequest, shownTools: readonly FunctionTool[], losses: Losses): Input[] {
    const { prompt, settings, messages } = request
    if (prompt) return prompt.inputs.map((input) => this.#raw(input, prompt))
    if (settings.rawPrompt)
      return [this.#raw(messages.map(({ parts }) => joinText(parts)).join(""), { inputs: [] })]
    const chat = this.prompter.prompt(request, shownTools, losses)
    const { tokens, tokensBefore } = this.vocabulary.tokenizePrompt(chat.text)
    const inToolLoop = messages.at(-1)?.parts.some(({ type }) => type === "tool-result")
    const landmarks: Input["landmarks"] = [
      [tokensBefore(chat.historyEnd), inToolLoop ? "step" : "turn"],
      [tokensBefore(chat.systemEnd), "system"],
    ]
    return [{ tokens, landmarks, chat, text: () => withoutBreaks(chat.text) }]
  }

  /** A raw prompt is the caller's own template, so the control tokens in it are meant. */
  #raw(input: string | number[], prompt: RawPrompt): Input {
    const { vocabulary } = this
    if (Array.isArray(input)) checkTokens(input, vocabulary, "prompt")
    const infill = prompt.suffix !== undefined
    const body = Array.isArray(input) ? input : vocabulary.encode(input, !infill)
    const tokens = infill ? this.#infill(body, prompt) : Array.isArray(input) ? body : vocabulary.opened(body)
    if (tokens.length === 0) throw invalid("prompt", "is empty")
    return { tokens, infill, landmarks: [[tokens.length - 1, "turn"]], text: () => vocabulary.decode(tokens) }
  }

  #infill(before: number[], { suffix: after = "", files = [] }: RawPrompt): number[] {
    const { prefix, suffix, middle } = this.model.tokens.infill
    if (prefix === null || suffix === null || middle === null) {
      throw invalid("suffix", "this model has no fill-in-the-middle tokens")
    }
    const plain = (text: string): number[] => this.vocabulary.encode(text, false)
    const separator = this.vocabulary.specialToken("<|file_sep|>")
    const context = files.flatMap(({ name, text }) =>
      separator === undefined ? plain(`${name}\n${text}\n\n`) : [separator, ...plain(`${name}\n${text}`)],
    )
    const current = separator === undefined || files.length === 0 ? [] : [separator, ...plain("current\n")]
    return this.vocabulary.opened([
      ...context,
      ...current,
      prefix,
      ...before,
      suffix,
      ...plain(after),
      middle,
    ])
  }
}
