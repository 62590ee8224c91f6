import { LRUCache } from "lru-cache"
import type { LlamaModel, Token } from "node-llama-cpp"
import { anyOf, splitAtBreaks } from "../../prompt/escape.js"
import type { SpecialTokens } from "../../prompt/prompter.js"

/** A prompt's tokens, and a way from a place in its text to a place in them. */
export interface Tokenized {
  tokens: number[]
  /** How many tokens lie before the last control token at or before this offset. */
  tokensBefore(offset: number): number
}

const CACHED_CHARACTERS = 16 * 1024 * 1024
/** The longest that a character can stay incomplete, in tokens. */
const CHARACTER_TOKENS = 4

/** A model's tokenizer. */
export class Vocabulary implements SpecialTokens {
  readonly size: number
  readonly control: string[] = []
  readonly userDefined: string[] = []
  /** The text of each control token. */
  readonly controlText = new Map<number, string>()
  /** The tokens that end generation. */
  readonly endings = new Set<number>()
  readonly #special = new Map<string, number>()
  readonly #controlPattern: RegExp
  /** Tokenizing blocks the engine, and each turn of a conversation repeats all but its last pieces. */
  readonly #pieces = new LRUCache<string, number[]>({
    maxSize: CACHED_CHARACTERS,
    sizeCalculation: (_, text) => text.length + 1,
  })

  constructor(private readonly model: LlamaModel) {
    const { tokens = [], token_type: types = [] } = model.fileInfo.metadata.tokenizer.ggml
    this.size = tokens.length
    for (const [id, text] of tokens.entries()) {
      // llama.cpp corrects the file's types for well-known markers, so those are asked about as well.
      if (types[id] === 1 && !/^[<[].*[>\]]$/.test(text)) continue
      const attributes = model.getTokenAttributes(id as Token)
      if (model.isEogToken(id as Token)) this.endings.add(id)
      if (attributes.control || attributes.unknown) this.controlText.set(id, text)
      else if (attributes.userDefined) this.userDefined.push(text)
      else continue
      this.#special.set(text, id)
    }
    this.control.push(...[...this.controlText.values()].filter(Boolean))
    this.#controlPattern = anyOf(this.control)
  }

  specialToken(text: string): number | undefined {
    return this.#special.get(text)
  }

  /** With `special` off, text that spells a control token stays text. */
  encode(text: string, special: boolean): number[] {
    return this.model.tokenize(text, special)
  }

  /** Ids must be below `size`: any other aborts the process. */
  decode(tokens: readonly number[], before?: readonly number[]): string {
    return this.model.detokenize(tokens as Token[], true, before as Token[] | undefined)
  }

  /** The tokens with the model's opening token in front, if it wants one and they lack it. */
  opened(tokens: number[]): number[] {
    const { bos, shouldPrependBosToken } = this.model.tokens
    return shouldPrependBosToken && bos !== null && tokens[0] !== bos ? [bos, ...tokens] : tokens
  }

  /** Tokenizes a rendered prompt piece by piece. No token spans a control token, so the result is the same. */
  tokenizePrompt(text: string): Tokenized {
    const starts = [0, ...[...text.matchAll(this.#controlPattern)].map(({ index }) => index).filter(Boolean)]
    const pieces = starts.map((start, at) => this.#tokenizePiece(text.slice(start, starts[at + 1])))
    const body = pieces.flat()
    const tokens = this.opened(body)
    return {
      tokens,
      tokensBefore(offset) {
        const whole = starts.findLastIndex((start) => start <= offset)
        return pieces.slice(0, whole).reduce((sum, piece) => sum + piece.length, tokens.length - body.length)
      },
    }
  }

  #tokenizePiece(piece: string): number[] {
    const known = this.#pieces.get(piece)
    if (known) return known
    const tokens = splitAtBreaks(piece).flatMap((text, at) =>
      this.model.tokenize(text, true, at > 0 ? "trimLeadingSpace" : undefined),
    )
    // A slice keeps its whole prompt alive, so the key is a copy.
    this.#pieces.set(structuredClone(piece), tokens)
    return tokens
  }
}

/** Turns tokens into text one at a time, holding back those that end inside a character. */
export class Detokenizer {
  #before: number[]
  #pending: number[] = []

  constructor(
    private readonly vocabulary: Vocabulary,
    prompt: readonly number[],
  ) {
    this.#before = prompt.slice(-CHARACTER_TOKENS)
  }

  push(token: number): string {
    this.#pending.push(token)
    const text = this.vocabulary.decode(this.#pending, this.#before)
    if (text.endsWith("\uFFFD") && this.#pending.length < CHARACTER_TOKENS * 4) return ""
    this.#before = this.#pending
    this.#pending = []
    return text
  }
}
