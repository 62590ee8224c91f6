import type { SearchOptions } from "../../../adapters/search/web-search.js"

/** The longest query that a search service takes. */
export interface QueryLimits {
  characters: number
  words: number
}

/** Each query may be billed, so a list of domains that needs more than this many is left to the check of the results. */
const MOST_QUERIES = 4

function fits(query: string, { characters, words }: QueryLimits): boolean {
  return query.length <= characters && query.split(/\s+/).length <= words
}

/** The allowed domains, shared out over as few queries as will hold them. `undefined` if they cannot be. */
function withAllowed(query: string, domains: readonly string[], limits: QueryLimits): string[] | undefined {
  const queries: string[] = []
  for (const domain of domains) {
    const longer = `${queries.at(-1)} OR site:${domain}`
    const alone = `${query} site:${domain}`
    if (queries.length > 0 && fits(longer, limits)) queries[queries.length - 1] = longer
    else if (queries.length < MOST_QUERIES && fits(alone, limits)) queries.push(alone)
    else return undefined
  }
  return queries.length > 0 ? queries : undefined
}

function withBlocked(query: string, domains: readonly string[], limits: QueryLimits): string {
  let longest = query
  for (const domain of domains) {
    const longer = `${longest} -site:${domain}`
    if (!fits(longer, limits)) break
    longest = longer
  }
  return longest
}

/** The queries for one search, with the client's domains as `site:` terms, as far as the limits leave room for them. */
export function siteQueries(
  asked: string,
  { allowedDomains, blockedDomains }: SearchOptions,
  limits: QueryLimits,
): string[] {
  const words = asked.trim().split(/\s+/).slice(0, limits.words)
  const query = words.join(" ").slice(0, limits.characters).toWellFormed()
  const queries = withAllowed(query, allowedDomains, limits) ?? [query]
  return queries.map((one) => withBlocked(one, blockedDomains, limits))
}
