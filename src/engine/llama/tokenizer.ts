import type { Library } from "./library.js"
import { CONSTANTS, type Pointer } from "./structs.js"

/** The text of most tokens, and of most runs of a few, fits in this many bytes. */
const USUAL_BYTES = 256

const STEM = /^([ -~]{2}|[^\0\uFFFD])$/

export type TokenKind = "control" | "user-defined" | "ordinary"

export interface Stems {
  /** The tokens that are one whole character, or two ASCII characters. */
  stems: Int32Array
  /** For each token, the index in `stems` of the longest stem that it starts with, or -1. */
  stemOf: Int32Array
}

/** A model's tokenizer, as llama.cpp runs it. A token id outside the vocabulary aborts the process. */
export class Tokenizer {
  readonly size: number
  /** Each of these is absent if the model has no such token. */
  readonly special: Record<"bos" | "eos" | "sep" | "prefix" | "suffix" | "middle", number | undefined>
  readonly addsBos: boolean
  readonly addsEos: boolean
  readonly isWordPiece: boolean
  readonly #scratch = Buffer.alloc(USUAL_BYTES)
  #stems?: Stems

  constructor(
    readonly c: Library,
    readonly pointer: Pointer<"llama_vocab">,
  ) {
    const ifAny = (token: number): number | undefined => (token < 0 ? undefined : token)
    this.size = c.llama_vocab_n_tokens(pointer)
    this.special = {
      bos: ifAny(c.llama_vocab_bos(pointer)),
      eos: ifAny(c.llama_vocab_eos(pointer)),
      sep: ifAny(c.llama_vocab_sep(pointer)),
      prefix: ifAny(c.llama_vocab_fim_pre(pointer)),
      suffix: ifAny(c.llama_vocab_fim_suf(pointer)),
      middle: ifAny(c.llama_vocab_fim_mid(pointer)),
    }
    this.addsBos = c.llama_vocab_get_add_bos(pointer)
    this.addsEos = c.llama_vocab_get_add_eos(pointer)
    this.isWordPiece = c.llama_vocab_type(pointer) === CONSTANTS.LLAMA_VOCAB_TYPE_WPM
  }

  /** With `special` off, text that spells a control token stays text. */
  tokenize(text: string, special: boolean): number[] {
    const bytes = Buffer.from(text)
    // If there is too little room, the result is minus the room that is needed.
    for (let room = bytes.length + 2; ; ) {
      const tokens = new Int32Array(room)
      const count = this.c.llama_tokenize(this.pointer, bytes, bytes.length, tokens, room, false, special)
      if (count >= 0) return Array.from(tokens.subarray(0, count))
      room = -count
    }
  }

  detokenize(tokens: readonly number[]): string {
    const ids = Int32Array.from(tokens)
    return this.#read((text) =>
      this.c.llama_detokenize(this.pointer, ids, ids.length, text, text.length, false, true),
    ).toString()
  }

  /** The bytes that a token adds to a text, which may be part of a character. */
  bytesOf(token: number): number[] {
    return [...this.#pieceOf(token)]
  }

  /** Takes a few tenths of a second the first time. */
  stems(): Stems {
    this.#stems ??= this.#findStems()
    return this.#stems
  }

  /** How the vocabulary spells a token. For a special token, that is its text. */
  spellingOf(token: number): string {
    return this.c.llama_vocab_get_text(this.pointer, token)
  }

  kindOf(token: number): TokenKind {
    const attributes = this.c.llama_vocab_get_attr(this.pointer, token)
    if (attributes & (CONSTANTS.LLAMA_TOKEN_ATTR_CONTROL | CONSTANTS.LLAMA_TOKEN_ATTR_UNKNOWN))
      return "control"
    return attributes & CONSTANTS.LLAMA_TOKEN_ATTR_USER_DEFINED ? "user-defined" : "ordinary"
  }

  endsGeneration(token: number): boolean {
    return this.c.llama_vocab_is_eog(this.pointer, token)
  }

  #findStems(): Stems {
    const stems: number[] = []
    const indexOf = new Map<string, number>()
    const starts = Array.from({ length: this.size }, (_, token) => {
      // llama.cpp has rules of its own for end tokens, empty tokens and parts of characters.
      const text = this.endsGeneration(token) ? "" : this.#pieceOf(token).toString()
      if (STEM.test(text)) indexOf.set(text, stems.push(token) - 1)
      return text.slice(0, 2)
    })
    const stemOf = Int32Array.from(
      starts,
      (start) => indexOf.get(start) ?? indexOf.get(start.charAt(0)) ?? -1,
    )
    return { stems: Int32Array.from(stems), stemOf }
  }

  #pieceOf(token: number): Buffer {
    return this.#read((text) => this.c.llama_token_to_piece(this.pointer, token, text, text.length, 0, true))
  }

  /** `write` returns the bytes that it wrote, or minus those that it needs. The result is valid until the next call. */
  #read(write: (text: Buffer) => number): Buffer {
    const length = write(this.#scratch)
    if (length >= 0) return this.#scratch.subarray(0, length)
    const larger = Buffer.alloc(-length)
    return larger.subarray(0, write(larger))
  }
}
