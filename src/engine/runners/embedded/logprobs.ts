import type { LlamaModel } from "node-llama-cpp"
import type { TokenLogprob, TokenProbability } from "../../../../adapters/internal/response.js"
import type { Vocabulary } from "../../prompt/vocabulary.js"
import type { LogitsRow } from "../runner.js"
import type { Candidate, LogitReader } from "./logit-reader.js"

/** A sampled token is usually among this many likeliest ones, and then needs no pass of its own. */
const USUAL_RANK = 32

/** Byte-level vocabularies spell each unprintable byte as a character from U+0100 on, in this order. */
const UNPRINTABLE = Array.from({ length: 256 }, (_, byte) => byte).filter(
  (byte) => byte <= 0x20 || (byte >= 0x7f && byte <= 0xa0) || byte === 0xad,
)

/** Reads the model's own log probabilities, from before any sampling setting is applied. */
export class LogprobReader {
  constructor(
    private readonly model: LlamaModel,
    private readonly vocabulary: Vocabulary,
    private readonly logits: LogitReader,
  ) {}

  async read(row: LogitsRow, token: number, alternatives: number): Promise<TokenLogprob> {
    const likeliest = await this.logits.top(row, Math.max(alternatives, USUAL_RANK))
    const total = (likeliest[0]?.logit ?? 0) + Math.log(await this.logits.totalWeight(row))
    const own = likeliest.find((candidate) => candidate.token === token) ?? {
      token,
      logit: await this.logits.logitOf(row, token),
    }
    const chance = ({ token: id, logit }: Candidate): TokenProbability => ({
      ...this.#textAndBytes(id),
      logprob: Math.min(0, logit - total),
    })
    return { ...chance(own), top: likeliest.slice(0, alternatives).map(chance) }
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
