import type { Extra } from "../internal/extra.js"
import type { NativePart } from "../internal/parts.js"
import type { NativeTool } from "../internal/request.js"
import type { Citation } from "../replies/citations.js"
import type { JsonObject } from "../util/json.js"

export interface SearchResult {
  title: string
  url: string
  snippet: string
}

/** These are the names of Anthropic's error codes. */
export type SearchFailure = "unavailable" | "invalid_tool_input" | "max_uses_exceeded" | "too_many_requests"

export type SearchOutcome =
  { type: "results"; results: SearchResult[] } | { type: "failure"; code: SearchFailure; reason: string }

export interface Search {
  id: string
  query: string
  outcome: SearchOutcome
}

/** What a client's hosted search tool asks for. */
export interface SearchOptions {
  maxUses?: number
  allowedDomains: string[]
  blockedDomains: string[]
}

export type NativeValue = Pick<NativePart, "name" | "value">

/** What a native part of the history says about an earlier search. */
type PastSearch = Pick<Search, "id"> & Partial<Search>

/** How one protocol spells hosted web search. It lacks the members for what it does not show. */
export interface SearchDialect {
  /** Returns `undefined` for any other hosted tool. */
  readTool(tool: NativeTool): SearchOptions | undefined
  /** The provider's own tool for these options, or `undefined` if it cannot honour them. */
  writeTool(options: SearchOptions): NativeValue | undefined
  /** The part that shows a search, and its events before the search has run. */
  begin?(id: string, query: string): { part: NativeValue; events: JsonObject[] }
  /** That part's last events and final value, and a part that follows it. */
  end?(search: Search): { events: JsonObject[]; value: JsonObject; next?: NativeValue }
  readPart?(part: NativePart): PastSearch | undefined
  textExtra?(text: string, citations: Citation[]): Extra | undefined
  finishExtra?(searches: Search[], text: string, citations: Citation[]): Extra | undefined
  usageExtra?(searches: Search[]): Extra | undefined
  /** What the id of a search that we ran starts with. It tells ours from a provider's in a history. */
  idPrefix: string
}

export function resultsOf(searches: readonly Search[]): SearchResult[] {
  const all = searches.flatMap(({ outcome }) => (outcome.type === "results" ? outcome.results : []))
  return [...new Map(all.map((result) => [result.url, result])).values()]
}

/** A search's outcome as the model reads it. */
export function describeOutcome(outcome: SearchOutcome): string {
  if (outcome.type === "failure") return `Web search is unavailable: ${outcome.reason}`
  const entries = outcome.results.map(({ title, url, snippet }) =>
    [title, url, snippet].filter(Boolean).join("\n"),
  )
  return entries.join("\n\n") || "The search found nothing."
}

/** The places where the answer's text gives a result's URL. */
export function findCitations(text: string, results: readonly SearchResult[]): Citation[] {
  const byUrl = new Map(results.map((result) => [result.url, result]))
  return [...text.matchAll(/https?:\/\/[^\s<>"\]]+/g)].flatMap(({ 0: written, index: start }) => {
    // Punctuation after a URL belongs to the sentence, unless the result's own URL ends with it.
    for (let url = written; ; url = url.slice(0, -1)) {
      const result = byUrl.get(url)
      if (result) return [{ url, title: result.title, start, end: start + url.length }]
      if (!/[).,;:!?*`']/.test(url.at(-1) ?? "")) return []
    }
  })
}
