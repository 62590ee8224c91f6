import type { GgufMetadata } from "../../../src/models/import/gguf-writer.js"
import { readMetadata } from "./read-metadata.js"

export const CHAINS = 8
export const CHAIN_LENGTH = 1000

/** The source file is from before these tokens, which Qwen3.5's template uses. */
const MARKERS = ["<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>", "<think>", "</think>"]
const TOKEN_TYPE = { userDefined: 4, unused: 5 }
/** In byte-level BPE, `Ġ` is a space. */
const WHOLE_WORD = /^Ġ[a-z]{4,9}$/

export interface Word {
  token: number
  text: string
}

/** Qwen's tokenizer, from llama.cpp's `models/ggml-vocab-qwen35.gguf`. */
export class Vocabulary {
  /** All that a stand-in writes. Each is one token when it follows a space, and each `CHAIN_LENGTH` are a chain. */
  readonly words: Word[]
  readonly #source: GgufMetadata
  readonly #tokens: string[]

  constructor(path: string) {
    this.#source = readMetadata(path)
    this.#tokens = this.#source["tokenizer.ggml.tokens"] as string[]
    this.words = this.#tokens
      .flatMap((text, token) => (WHOLE_WORD.test(text) ? { token, text: text.slice(1) } : []))
      .slice(0, CHAINS * CHAIN_LENGTH)
  }

  /** What a greedy stand-in recites once it has written the first of these words. */
  chain(index: number): Word[] {
    return this.words.slice(index * CHAIN_LENGTH, (index + 1) * CHAIN_LENGTH)
  }

  /** The tokenizer's keys, for a model of `size` tokens. */
  metadata(size: number): GgufMetadata {
    const named = [...this.#tokens, ...MARKERS.filter((marker) => !this.#tokens.includes(marker))]
    const types = new Int32Array(size).fill(TOKEN_TYPE.userDefined).fill(TOKEN_TYPE.unused, named.length)
    types.set(this.#source["tokenizer.ggml.token_type"] as Int32Array)
    return {
      ...Object.fromEntries(
        Object.entries(this.#source).filter(([key]) => key.startsWith("tokenizer.ggml.")),
      ),
      "tokenizer.ggml.tokens": Array.from(types, (_, token) => named[token] ?? `[unused ${token}]`),
      "tokenizer.ggml.token_type": types,
      "tokenizer.ggml.eos_token_id": named.indexOf("<|im_end|>"),
    }
  }
}
