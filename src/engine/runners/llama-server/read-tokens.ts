import type { TokenProbability } from "../../../../adapters/internal/response.js"
import type { WrittenToken } from "../../generation/written-tokens.js"
import type { CompletionEvent } from "./client.js"
import type { ServerVocabulary } from "./vocabulary.js"

const probabilityOf = ({ token, bytes, logprob }: TokenProbability): TokenProbability => ({
  token,
  bytes,
  logprob,
})

/**
 * Reads the tokens of one stream. The server sends no event for a token that ends inside a character, and only
 * its count shows the gap. The text of the next event has all the bytes, so that is tokenized again.
 */
export class TokenReader {
  #count = 0
  /** The text of tokens that were read, but which the server holds back because it may start a stop string. */
  #heldBack = ""
  #inGap = false

  constructor(
    private readonly vocabulary: ServerVocabulary,
    /** How many alternatives each log probability lists. */
    private readonly alternatives = 0,
  ) {}

  read(event: CompletionEvent): WrittenToken[] {
    const { content = "", tokens: [id] = [], tokens_predicted: count } = event
    if (id === undefined) return []
    this.#inGap ||= count > this.#count + 1
    this.#count = count
    if (this.#inGap && content === "") return []
    const ids = this.#inGap ? this.vocabulary.encodeContinuation(content.slice(this.#heldBack.length)) : [id]
    const text = this.#inGap ? content.slice(this.#heldBack.length) : undefined
    this.#heldBack = content === "" ? this.#heldBack + this.vocabulary.decode(ids, ids) : ""
    this.#inGap = false
    const tokens: WrittenToken[] = ids.map((one) => ({ id: one }))
    const [last, [chosen] = []] = [tokens.at(-1), event.completion_probabilities]
    if (last && chosen) {
      const token = text ?? this.vocabulary.decode(ids, ids)
      const top = chosen.top_logprobs.slice(0, this.alternatives).map(probabilityOf)
      last.logprob = { token, bytes: [...Buffer.from(token)], logprob: chosen.logprob, top }
    }
    return tokens
  }
}
