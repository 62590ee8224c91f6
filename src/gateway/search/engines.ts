import type { SearchOptions } from "../../../adapters/search/web-search.js"
import { isObject, type JsonObject } from "../../../adapters/util/json.js"
import type { SearchConfig } from "../../config/search.js"
import type { ProviderCall } from "../../providers/endpoint.js"
import { siteQueries } from "./site-queries.js"

interface Engine {
  /** One search may take several requests. */
  requests(query: string, options: SearchOptions, config: SearchConfig): ProviderCall[]
  results(reply: JsonObject): unknown
  /** The field of a result that holds its text. */
  snippet: string
  /** What an HTTP status usually means at this search service. */
  hints?: Record<number, string>
}

const BRAVE_LIMITS = { characters: 400, words: 50 }
/** SearXNG has none of its own. This keeps the URL within what web servers take. */
const SEARXNG_LIMITS = { characters: 2000, words: Infinity }
const TAVILY_DOMAINS = { allowed: 300, blocked: 150 }

function bearer(key: string | undefined): Record<string, string> {
  return key ? { authorization: `Bearer ${key}` } : {}
}

export const ENGINES: Record<SearchConfig["engine"], Engine> = {
  searxng: {
    requests: (query, options, { apiKey }) =>
      siteQueries(query, options, SEARXNG_LIMITS).map((q) => ({
        path: `/search?${new URLSearchParams({ q, format: "json" })}`,
        headers: bearer(apiKey),
      })),
    results: ({ results }) => results,
    snippet: "content",
    hints: { 403: 'add "json" to search.formats in its settings.yml' },
  },
  brave: {
    requests: (query, options, { apiKey = "", results }) =>
      siteQueries(query, options, BRAVE_LIMITS).map((q) => ({
        path: `/res/v1/web/search?${new URLSearchParams({ q, count: String(results), text_decorations: "false" })}`,
        headers: { "x-subscription-token": apiKey },
      })),
    // A reply with no results has no `web`.
    results: ({ web }) => (isObject(web) ? web.results : []),
    snippet: "description",
  },
  tavily: {
    requests: (query, { allowedDomains, blockedDomains }, { apiKey, results }) => [
      {
        path: "/search",
        headers: { ...bearer(apiKey), "content-type": "application/json" },
        body: {
          query,
          max_results: results,
          include_domains: allowedDomains.length <= TAVILY_DOMAINS.allowed ? allowedDomains : [],
          exclude_domains: blockedDomains.slice(0, TAVILY_DOMAINS.blocked),
        },
      },
    ],
    results: ({ results }) => results,
    snippet: "content",
  },
}
