import type { Extra } from "../../../adapters/internal/extra.js"
import type { OutputPart } from "../../../adapters/internal/parts.js"
import type { Finish, PartKey, StreamChunk, Usage } from "../../../adapters/internal/response.js"
import { sumUsage } from "../../../adapters/internal/sum-usage.js"
import {
  findCitations,
  type NativeValue,
  resultsOf,
  type Search,
  type SearchDialect,
} from "../../../adapters/search/web-search.js"
import type { JsonObject } from "../../../adapters/util/json.js"

function mergeExtras(own: Extra | undefined, ours: Extra | undefined): Extra | undefined {
  if (!ours || own?.protocol !== ours.protocol) return ours ?? own
  return { ...own, fields: { ...own.fields, ...ours.fields } }
}

/** Joins the model's rounds, and the searches between them, into one reply. Each method returns chunks to send. */
export class SearchReply {
  readonly searches: Search[] = []
  readonly #usages: Usage[] = []
  /** The parts of the current round that the client sees, by the index that the model gave them. */
  readonly #open = new Map<number, { key: PartKey; part: OutputPart; text: string }>()
  #partCount = 0
  #text = ""
  #started = false

  constructor(
    private readonly protocol: string,
    private readonly dialect: SearchDialect,
  ) {}

  get outputTokens(): number {
    return sumUsage(this.#usages).outputTokens
  }

  start(chunk: StreamChunk = { type: "start" }): StreamChunk[] {
    if (this.#started) return []
    this.#started = true
    return [chunk]
  }

  /** Renumbers a chunk of the model's. It drops those of a part that `isHidden`, and the round's ending. */
  pass(chunk: StreamChunk, isHidden: (part: OutputPart) => boolean): StreamChunk[] {
    if (chunk.type === "start") return this.start(chunk)
    if (chunk.type === "annotation") return [chunk]
    if (chunk.type === "end" && chunk.usage) this.#usages.push(chunk.usage)
    if (chunk.type === "end" || chunk.type === "finish") return []
    if (chunk.type === "part-start" && !isHidden(chunk.part))
      this.#open.set(chunk.index, { key: this.#nextKey(), part: chunk.part, text: "" })
    const open = this.#open.get(chunk.index)
    if (!open) return []
    if (chunk.type === "part-delta" && open.part.type === "text") open.text += chunk.delta
    if (chunk.type !== "part-end") return [{ ...chunk, ...open.key }]
    this.#open.delete(chunk.index)
    this.#text += open.text
    const citations = findCitations(open.text, resultsOf(this.searches))
    const cited = citations.length > 0 ? this.dialect.textExtra?.(open.text, citations) : undefined
    return [
      {
        ...chunk,
        ...open.key,
        extra: cited ? mergeExtras(chunk.extra ?? open.part.extra, cited) : chunk.extra,
      },
    ]
  }

  /** Shows that a search has begun. `end` shows its outcome. */
  beginSearch(id: string, query: string): { chunks: StreamChunk[]; end(search: Search): StreamChunk[] } {
    const begun = this.dialect.begin?.(id, query)
    const key = begun && this.#nextKey()
    return {
      chunks: begun && key ? [this.#nativeStart(key, begun.part), ...this.#events(key, begun.events)] : [],
      end: (search) => {
        this.searches.push(search)
        const ended = this.dialect.end?.(search)
        if (!ended || !key) return []
        const last: StreamChunk = { type: "part-end", ...key, value: ended.value }
        return [...this.#events(key, ended.events), last, ...(ended.next ? this.#native(ended.next) : [])]
      },
    }
  }

  say(text: string): StreamChunk[] {
    const key = this.#nextKey()
    this.#text += text
    return [
      { type: "part-start", ...key, part: { type: "text", text: "" } },
      { type: "part-delta", ...key, delta: text },
      { type: "part-end", ...key },
    ]
  }

  end(finish: Finish, extra?: Extra): StreamChunk[] {
    const { searches, dialect } = this
    const citations = findCitations(this.#text, resultsOf(searches))
    const grounding = searches.length > 0 ? dialect.finishExtra?.(searches, this.#text, citations) : undefined
    return [
      { type: "finish", choice: 0, finish: { ...finish, extra: mergeExtras(finish.extra, grounding) } },
      { type: "end", usage: this.#usage(), extra },
    ]
  }

  /** Input tokens are the last round's and not the sum, because clients read them as the size of their conversation. */
  #usage(): Usage {
    const last = this.#usages.at(-1) ?? { inputTokens: 0, outputTokens: 0 }
    const { outputTokens, reasoningTokens } = sumUsage(this.#usages)
    return {
      ...last,
      outputTokens,
      reasoningTokens,
      extra: this.dialect.usageExtra?.(this.searches),
    }
  }

  #nextKey(): PartKey {
    return { choice: 0, index: this.#partCount++ }
  }

  #nativeStart(key: PartKey, value: NativeValue): StreamChunk {
    return { type: "part-start", ...key, part: { type: "native", protocol: this.protocol, ...value } }
  }

  #native(value: NativeValue): StreamChunk[] {
    const key = this.#nextKey()
    return [this.#nativeStart(key, value), { type: "part-end", ...key }]
  }

  #events(key: PartKey, events: JsonObject[]): StreamChunk[] {
    return events.map((event) => ({ type: "part-event", ...key, protocol: this.protocol, event }))
  }
}
