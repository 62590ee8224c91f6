import { LRUCache } from "lru-cache"
import type { Tokenizer } from "../llama/tokenizer.js"
import { anyOf, splitAtBreaks } from "../prompt/escape.js"
import type { PromptTokens, Vocabulary } from "../prompt/vocabulary.js"

const CACHED_CHARACTERS = 16 * 1024 * 1024
/** This many preceding tokens decide how a token's text begins. */
const DECODING_CONTEXT = 3

/** A GGUF's tokenizer, with what prompts and answers need to know of its special tokens. */
export class EmbeddedVocabulary implements Vocabulary {
  readonly size: number
  readonly control: string[] = []
  readonly userDefined: string[] = []
  readonly controlText = new Map<number, string>()
  readonly endTokens = new Set<number>()
  readonly infill: Vocabulary["infill"]
  readonly #special = new Map<string, number>()
  readonly #controlPattern: RegExp
  /** Set if the tokenizer puts a space before a text, as SentencePiece does. */
  readonly #addsSpace: boolean
  /** Tokenizing blocks the event loop, and each turn of a conversation repeats the earlier ones, so pieces are cached. */
  readonly #pieces = new LRUCache<string, number[]>({
    maxSize: CACHED_CHARACTERS,
    sizeCalculation: (_, text) => text.length + 1,
  })

  constructor(private readonly tokenizer: Tokenizer) {
    this.size = tokenizer.size
    for (let id = 0; id < this.size; id++) {
      if (tokenizer.endsGeneration(id)) this.endTokens.add(id)
      const kind = tokenizer.kindOf(id)
      if (kind === "ordinary") continue
      const text = tokenizer.spellingOf(id)
      if (kind === "control") this.controlText.set(id, text)
      else this.userDefined.push(text)
      this.#special.set(text, id)
    }
    this.control.push(...[...this.controlText.values()].filter(Boolean))
    this.#controlPattern = anyOf(this.control)
    const { prefix, suffix, middle } = tokenizer.special
    this.infill =
      prefix === undefined || suffix === undefined || middle === undefined
        ? undefined
        : { prefix, suffix, middle }
    const [first] = tokenizer.tokenize("a", false)
    this.#addsSpace = first !== undefined && tokenizer.bytesOf(first)[0] === " ".charCodeAt(0)
  }

  specialToken(text: string): number | undefined {
    return this.#special.get(text)
  }

  encode(text: string, special: boolean): number[] {
    return this.tokenizer.tokenize(text, special)
  }

  /** Encodes text that goes on from other text, so with no leading space of the tokenizer's own. */
  encodeContinuation(text: string): number[] {
    if (!this.#addsSpace) return this.encode(text, true)
    // The space goes before a line break, and both are then cut off.
    const lineBreak = this.encode("\n", true)
    const tokens = this.encode(`\n${text}`, true)
    const isApart = lineBreak.every((token, at) => token === tokens[at])
    return isApart ? tokens.slice(lineBreak.length) : this.encode(text, true)
  }

  decode(tokens: readonly number[], before: readonly number[] = []): string {
    const context = before.slice(-DECODING_CONTEXT)
    const start = context.length > 0 ? this.tokenizer.detokenize(context) : ""
    const whole = this.tokenizer.detokenize([...context, ...tokens])
    return whole.startsWith(start) ? whole.slice(start.length) : this.tokenizer.detokenize(tokens)
  }

  withBos(tokens: number[]): number[] {
    const { bos } = this.tokenizer.special
    return this.tokenizer.addsBos && bos !== undefined && tokens[0] !== bos ? [bos, ...tokens] : tokens
  }

  /** Cuts the text before each control token. No token spans such a cut, so the pieces give the same tokens. */
  encodePrompt(text: string, addsBos = true): PromptTokens {
    const starts = [0, ...[...text.matchAll(this.#controlPattern)].map(({ index }) => index).filter(Boolean)]
    const pieces = starts.map((start, at) => this.#tokenizePiece(text.slice(start, starts[at + 1])))
    const body = pieces.flat()
    const tokens = addsBos ? this.withBos(body) : body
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
      at > 0 ? this.encodeContinuation(text) : this.encode(text, true),
    )
    // A slice keeps its whole prompt alive, so the key is a copy.
    this.#pieces.set(structuredClone(piece), tokens)
    return tokens
  }
}
