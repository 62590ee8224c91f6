import { invalid } from "../../../adapters/internal/errors.js"
import type { Losses } from "../../../adapters/internal/losses.js"
import { joinText } from "../../../adapters/internal/parts.js"
import type { FunctionTool, InternalRequest, Message, RawPrompt } from "../../../adapters/internal/request.js"
import type { ImageReader, ImageTile } from "../runner.js"
import { LONGEST_NOTE, NOTE_MARGIN, type PromptBoundary } from "./boundaries.js"
import { withoutBreaks } from "./escape.js"
import { ImageMarkers } from "./images.js"
import type { Prompter, RenderedPrompt } from "./prompter.js"
import { refuseHugeText, textsOf } from "./size-limit.js"
import { checkTokens, type Vocabulary } from "./vocabulary.js"

export interface TokenizedPrompt {
  tokens: number[]
  boundaries: [tokenCount: number, kind: PromptBoundary][]
  /** The text as the model reads it. */
  text(): string
  /** Set where a chat template made it. */
  chat?: RenderedPrompt
  /** Set if it has images: their tiles, by the index of the first token of each. */
  tiles?: ReadonlyMap<number, ImageTile>
  infill?: boolean
}

/** Turns a request into tokens: a chat through the model's template, and raw prompts as they are. */
export class PromptTokenizer {
  constructor(
    private readonly vocabulary: Vocabulary,
    private readonly prompter: Prompter,
    private readonly contextSize: number,
    private readonly images?: ImageReader,
  ) {}

  /** It makes one prompt at a time, so a caller that refuses one saves the work on the rest. */
  *tokenize(
    request: InternalRequest,
    shownTools: readonly FunctionTool[],
    losses: Losses,
  ): Iterable<TokenizedPrompt> {
    const { prompt, settings, messages } = request
    if (prompt) for (const input of prompt.inputs) yield this.#raw(input, prompt)
    else if (settings.rawPrompt)
      yield this.#raw(messages.map(({ parts }) => joinText(parts)).join(""), { inputs: [] })
    else yield this.#chat(request, shownTools, losses)
  }

  #chat(request: InternalRequest, shownTools: readonly FunctionTool[], losses: Losses): TokenizedPrompt {
    const { messages } = request
    this.#refuseHuge(textsOf(messages))
    const markers = this.images && new ImageMarkers(this.images)
    const marked = { ...request, messages: markers?.mark(messages) ?? messages }
    const chat = this.prompter.prompt(marked, shownTools, losses)
    this.#refuseHuge([chat.text])
    const mixed = markers?.encodePrompt(chat.text, this.vocabulary)
    const { tokens, tokensBefore } = mixed ?? this.vocabulary.encodePrompt(chat.text)
    const systemEnd = tokensBefore(chat.systemEnd)
    const inToolLoop = messages.at(-1)?.parts.some(({ type }) => type === "tool-result")
    const boundaries: TokenizedPrompt["boundaries"] = [
      [
        Math.max(systemEnd, tokensBefore(chat.historyEnd) - this.#noteLength(messages)),
        inToolLoop ? "tool-result" : "turn",
      ],
      [systemEnd, "system"],
    ]
    // A later boundary takes the place of one at the same token.
    if (mixed) boundaries.unshift([mixed.imagesEnd, "image"])
    return {
      tokens,
      boundaries,
      chat,
      tiles: mixed?.tiles,
      text: () => withoutBreaks(mixed?.text ?? chat.text),
    }
  }

  /** The tokens of a short last message that follows another of the user's, or a tool's result. See boundaries.ts. */
  #noteLength(messages: readonly Message[]): number {
    const [previous, last] = [messages.at(-2), messages.at(-1)]
    if (previous?.role !== "user" || !last || last.role === "assistant") return 0
    const text = last.parts.every(({ type }) => type === "text") ? joinText(last.parts) : ""
    if (text === "" || text.length > 8 * LONGEST_NOTE.assumed) return 0
    const { length } = this.vocabulary.encode(text, false)
    return length <= LONGEST_NOTE.assumed ? length + NOTE_MARGIN : 0
  }

  /** The client has applied its own template to a raw prompt, so control tokens in its text are read as such. */
  #raw(input: string | number[], prompt: RawPrompt): TokenizedPrompt {
    const { vocabulary } = this
    if (Array.isArray(input)) checkTokens(input, vocabulary, "prompt")
    const { suffix, files = [] } = prompt
    const infill = suffix !== undefined
    const around = infill ? [suffix, ...files.flatMap(({ name, text }) => [name, text])] : []
    this.#refuseHuge([Array.isArray(input) ? "" : input, ...around])
    const body = Array.isArray(input) ? input : vocabulary.encode(input, !infill)
    const tokens = infill
      ? this.#infill(body, prompt)
      : Array.isArray(input)
        ? body
        : vocabulary.withBos(body)
    if (tokens.length === 0) throw invalid("prompt", "is empty")
    return {
      tokens,
      infill,
      boundaries: [[tokens.length - 1, "turn"]],
      text: () => vocabulary.decode(tokens),
    }
  }

  #refuseHuge(texts: readonly string[]): void {
    refuseHugeText(texts, this.vocabulary, this.contextSize)
  }

  #infill(before: number[], { suffix: after = "", files = [] }: RawPrompt): number[] {
    const { vocabulary } = this
    if (!vocabulary.infill) throw invalid("suffix", "this model has no fill-in-the-middle tokens")
    const { prefix, suffix, middle } = vocabulary.infill
    const plain = (text: string): number[] => vocabulary.encode(text, false)
    const separator = vocabulary.specialToken("<|file_sep|>")
    const context = files.flatMap(({ name, text }) =>
      separator === undefined ? plain(`${name}\n${text}\n\n`) : [separator, ...plain(`${name}\n${text}`)],
    )
    const current = separator === undefined || files.length === 0 ? [] : [separator, ...plain("current\n")]
    return vocabulary.withBos([...context, ...current, prefix, ...before, suffix, ...plain(after), middle])
  }
}
