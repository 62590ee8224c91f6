import type { SearchOptions } from "../../../adapters/search/web-search.js"
import { isObject, type JsonObject } from "../../../adapters/util/json.js"
import type { SearchConfig } from "../../config/search.js"
import type { ProviderCall } from "../../providers/endpoint.js"

interface Engine {
  request(query: string, options: SearchOptions, config: SearchConfig): ProviderCall
  results(reply: JsonObject): unknown
  /** The field of a result that holds its text. */
  snippet: string
  /** What an HTTP status usually means at this search service. */
  hints?: Record<number, string>
}

function withSites(query: string, { allowedDomains, blockedDomains }: SearchOptions): string {
  const allowed = allowedDomains.map((domain) => `site:${domain}`).join(" OR ")
  return [query, allowed, ...blockedDomains.map((domain) => `-site:${domain}`)].filter(Boolean).join(" ")
}

function bearer(key: string | undefined): Record<string, string> {
  return key ? { authorization: `Bearer ${key}` } : {}
}

export const ENGINES: Record<SearchConfig["engine"], Engine> = {
  searxng: {
    request: (query, options, { apiKey }) => ({
      path: `/search?${new URLSearchParams({ q: withSites(query, options), format: "json" })}`,
      headers: bearer(apiKey),
    }),
    results: ({ results }) => results,
    snippet: "content",
    hints: { 403: 'add "json" to search.formats in its settings.yml' },
  },
  brave: {
    request(query, options, { apiKey = "", results }) {
      const asked = { q: withSites(query, options), count: String(results), text_decorations: "false" }
      return {
        path: `/res/v1/web/search?${new URLSearchParams(asked)}`,
        headers: { "x-subscription-token": apiKey },
      }
    },
    // A reply with no results has no `web`.
    results: ({ web }) => (isObject(web) ? web.results : []),
    snippet: "description",
  },
  tavily: {
    request: (query, { allowedDomains, blockedDomains }, { apiKey, results }) => ({
      path: "/search",
      headers: { ...bearer(apiKey), "content-type": "application/json" },
      body: { query, max_results: results, include_domains: allowedDomains, exclude_domains: blockedDomains },
    }),
    results: ({ results }) => results,
    snippet: "content",
  },
}
