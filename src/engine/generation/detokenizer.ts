import type { Vocabulary } from "../prompt/vocabulary.js"

/** A character has at most four bytes, so it spans at most this many tokens. */
const CHARACTER_TOKENS = 4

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
