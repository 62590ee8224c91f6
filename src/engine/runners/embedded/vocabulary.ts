import { LRUCache } from "lru-cache"
import type { LlamaModel, Token } from "node-llama-cpp"
import { anyOf, splitAtBreaks } from "../../prompt/escape.js"
import type { PromptTokens, Vocabulary } from "../../prompt/vocabulary.js"

/** The `token_type` of an ordinary token in a GGUF. */
const NORMAL_TOKEN = 1
const CACHED_CHARACTERS = 16 * 1024 * 1024

/** A GGUF's tokenizer, as llama.cpp runs it. */
export class EmbeddedVocabulary implements Vocabulary {
  readonly size: number
  readonly control: string[] = []
  readonly userDefined: string[] = []
  readonly controlText = new Map<number, string>()
  readonly endTokens = new Set<number>()
  readonly infill: Vocabulary["infill"]
  readonly #special = new Map<string, number>()
  readonly #controlPattern: RegExp
  /** Tokenizing blocks the event loop, and each turn of a conversation repeats the earlier ones, so pieces are cached. */
  readonly #pieces = new LRUCache<string, number[]>({
    maxSize: CACHED_CHARACTERS,
    sizeCalculation: (_, text) => text.length + 1,
  })

  constructor(private readonly model: LlamaModel) {
    const { tokens = [], token_type: types = [] } = model.fileInfo.metadata.tokenizer.ggml
    this.size = tokens.length
    for (const [id, text] of tokens.entries()) {
      // llama.cpp overrides the file's type for well-known markers, so it is asked about all that look like one.
      if (types[id] === NORMAL_TOKEN && !/^[<[].*[>\]]$/.test(text)) continue
      const attributes = model.getTokenAttributes(id as Token)
      if (model.isEogToken(id as Token)) this.endTokens.add(id)
      if (attributes.control || attributes.unknown) this.controlText.set(id, text)
      else if (attributes.userDefined) this.userDefined.push(text)
      else continue
      this.#special.set(text, id)
    }
    this.control.push(...[...this.controlText.values()].filter(Boolean))
    this.#controlPattern = anyOf(this.control)
    const { prefix, suffix, middle } = model.tokens.infill
    this.infill =
      prefix === null || suffix === null || middle === null ? undefined : { prefix, suffix, middle }
  }

  specialToken(text: string): number | undefined {
    return this.#special.get(text)
  }

  encode(text: string, special: boolean): number[] {
    return this.model.tokenize(text, special)
  }

  decode(tokens: readonly number[], before?: readonly number[]): string {
    return this.model.detokenize(tokens as Token[], true, before as Token[] | undefined)
  }

  withBos(tokens: number[]): number[] {
    const { bos, shouldPrependBosToken } = this.model.tokens
    return shouldPrependBosToken && bos !== null && tokens[0] !== bos ? [bos, ...tokens] : tokens
  }

  /** Cuts the text before each control token. No token spans such a cut, so the pieces give the same tokens. */
  encodePrompt(text: string): PromptTokens {
    const starts = [0, ...[...text.matchAll(this.#controlPattern)].map(({ index }) => index).filter(Boolean)]
    const pieces = starts.map((start, at) => this.#tokenizePiece(text.slice(start, starts[at + 1])))
    const body = pieces.flat()
    const tokens = this.withBos(body)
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
