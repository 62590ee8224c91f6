import type { ChunkOf, StreamChunk, TokenLogprob } from "../../adapters/internal/response.js"

/** A code fence that is labelled as JSON, or has no label or JavaScript's and holds an object or an array. The match ends where the JSON starts. */
const OPENING_FENCE = /```(?:json[c5]?\s+(?=\S)|(?:json|js|javascript)?\s*(?=[{[]))/i
/** The start of JSON, or of markup such as `<think>`, in which a fence may hold a draft and not the answer. */
const STARTS_PLAIN = /^\s*[{["<]/
/** In characters. Text that goes on for longer without a fence is passed on as it is. */
const LONGEST_PREAMBLE = 2000

/** Takes the JSON out of a code fence, piece by piece. Text without a fence comes out unchanged. */
class Unfencer {
  #state: "before" | "fenced" | "after" | "plain" = "before"
  /** Before the fence, the text so far. Inside it, white space that may turn out to be the last. */
  #held = ""
  #inString = false
  #escaped = false

  push(delta: string): string {
    if (this.#state === "plain") return delta
    if (this.#state === "fenced") return this.#untilClosingFence(delta)
    if (this.#state === "after") return ""
    const text = this.#held + delta
    const isPlain = STARTS_PLAIN.test(text)
    const fence = isPlain ? null : OPENING_FENCE.exec(text)
    this.#held = ""
    if (fence) {
      this.#state = "fenced"
      return this.#untilClosingFence(text.slice(fence.index + fence[0].length))
    }
    if (isPlain || text.length > LONGEST_PREAMBLE) {
      this.#state = "plain"
      return text
    }
    this.#held = text
    return ""
  }

  /** The text that was held back for a fence which has not come. */
  flush(): string {
    if (this.#state !== "before") return ""
    const text = this.#held
    this.#held = ""
    return text
  }

  /** JSON has backticks only in its strings, so the first one outside a string closes the fence. */
  #untilClosingFence(delta: string): string {
    let end = 0
    for (; end < delta.length; end++) {
      const character = delta[end]
      if (character === "`" && !this.#inString) break
      if (character === '"' && !this.#escaped) this.#inString = !this.#inString
      this.#escaped = character === "\\" && !this.#escaped
    }
    if (end < delta.length) this.#state = "after"
    const piece = delta.slice(0, end)
    const visible = piece.trimEnd()
    const ready = visible && this.#held + visible
    this.#held = (visible ? "" : this.#held) + piece.slice(visible.length)
    return ready
  }
}

/** Rewrites the text of one choice. */
class ChoiceText {
  readonly #unfencer = new Unfencer()
  readonly #textParts = new Set<number>()
  /** Those of the deltas that were held back or removed. They go out with the next one. */
  #logprobs?: TokenLogprob[]

  rewrite(chunk: Extract<StreamChunk, { choice: number }>): StreamChunk[] {
    if (chunk.type === "finish")
      return [{ ...chunk, logprobs: this.#logprobs?.concat(chunk.logprobs ?? []) ?? chunk.logprobs }]
    if (chunk.type === "part-start" && chunk.part.type === "text") this.#textParts.add(chunk.index)
    if (!this.#textParts.has(chunk.index)) return [chunk]
    if (chunk.type === "part-end") return [...this.#delta(chunk, this.#unfencer.flush()), chunk]
    if (chunk.type !== "part-delta") return [chunk]
    if (chunk.logprobs) this.#logprobs = [...(this.#logprobs ?? []), ...chunk.logprobs]
    return this.#delta(chunk, this.#unfencer.push(chunk.delta))
  }

  #delta({ choice, index }: ChunkOf<"part-delta" | "part-end">, delta: string): StreamChunk[] {
    if (!delta) return []
    const logprobs = this.#logprobs
    this.#logprobs = undefined
    return [{ type: "part-delta", choice, index, delta, logprobs }]
  }
}

/**
 * For a reply that must be JSON. A model that is only asked in words, or whose host ignores the format, often puts a
 * code fence round it, and a sentence before or after. Those are removed.
 */
export async function* withBareJson(batches: AsyncIterable<StreamChunk[]>): AsyncIterable<StreamChunk[]> {
  const choices: ChoiceText[] = []
  for await (const batch of batches) {
    yield batch.flatMap((chunk) => {
      if (!("choice" in chunk)) return chunk
      const text = choices[chunk.choice] ?? new ChoiceText()
      choices[chunk.choice] = text
      return text.rewrite(chunk)
    })
  }
}
