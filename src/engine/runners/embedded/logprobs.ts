import type { LlamaModel } from "node-llama-cpp"
import type { TokenLogprob, TokenProbability } from "../../../../adapters/internal/response.js"
import type { Vocabulary } from "../../prompt/vocabulary.js"
import type { LogitsRow } from "../runner.js"
import { createSampler, type NativeContext, type NativeSampler } from "./native.js"

/** Byte-level vocabularies spell each unprintable byte as a character from U+0100 on, in this order. */
const UNPRINTABLE = Array.from({ length: 256 }, (_, byte) => byte).filter(
  (byte) => byte <= 0x20 || (byte >= 0x7f && byte <= 0xa0) || byte === 0xad,
)

/** Reads the model's own log probabilities, from before any sampling setting is applied. */
export class LogprobReader {
  readonly #greedy: NativeSampler
  readonly #topK: NativeSampler

  constructor(
    private readonly model: LlamaModel,
    private readonly vocabulary: Vocabulary,
  ) {
    this.#greedy = createSampler(model)
    this.#greedy.applyConfig({ temperature: 0 })
    this.#topK = createSampler(model)
  }

  async read(
    context: NativeContext,
    row: LogitsRow,
    token: number,
    alternatives: number,
  ): Promise<TokenLogprob> {
    // Asked for the likeliest tokens, the library sorts all that its sampler has left. Top-k leaves only those.
    this.#topK.applyConfig({ temperature: 1, topK: Math.max(1, alternatives), seed: 0 })
    const [, , , top] = await context.sampleToken(
      row,
      this.#topK,
      false,
      false,
      [[], false, false, false, Math.max(1, alternatives)],
      true,
    )
    const [, , , own, weight] = await context.sampleToken(
      row,
      this.#greedy,
      false,
      false,
      [[token], false, false, false, 0],
      true,
    )
    const pairs = [...top, ...own]
    const logits = new Map<number, number>()
    for (let at = 0; at < pairs.length; at += 2) logits.set(pairs[at] as number, pairs[at + 1] as number)
    const total = Math.max(...logits.values()) + Math.log(weight)
    const chance = (id: number): TokenProbability => ({
      ...this.#textAndBytes(id),
      logprob: Math.min(0, (logits.get(id) ?? 0) - total),
    })
    return { ...chance(token), top: [...logits.keys()].slice(0, alternatives).map(chance) }
  }

  /** A token that holds part of a character has no text of its own, so its bytes come from the vocabulary. */
  #textAndBytes(id: number): { token: string; bytes: number[] } {
    const token = this.vocabulary.decode([id], [id])
    const entry = this.model.fileInfo.metadata.tokenizer.ggml.tokens[id] ?? ""
    if (!token.includes("\uFFFD")) return { token, bytes: [...Buffer.from(token)] }
    const byte = /^<0x(\w\w)>$/.exec(entry)?.[1]
    const codes = byte ? [Number.parseInt(byte, 16)] : [...entry].map((char) => char.charCodeAt(0))
    return { token, bytes: codes.map((code) => UNPRINTABLE[code - 0x100] ?? code) }
  }
}
