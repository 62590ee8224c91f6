import type * as z from "zod"
import { type ConfigSource, requireSecret } from "./environment.js"
import { checkConfig, configError } from "./errors.js"
import { searchSchema } from "./schema/search.js"

type SearchTable = z.infer<typeof searchSchema>

export interface SearchConfig extends SearchTable {
  base_url: string
  apiKey?: string
}

const DEFAULTS: Record<SearchTable["engine"], Pick<SearchTable, "base_url" | "api_key_env">> = {
  searxng: {},
  brave: { base_url: "https://api.search.brave.com", api_key_env: "BRAVE_API_KEY" },
  tavily: { base_url: "https://api.tavily.com", api_key_env: "TAVILY_API_KEY" },
}

/** What people paste at the end of a base URL, and each engine's request adds itself. */
const SURPLUS = /(\/res\/v1(\/web)?)?(\/search)?\/*(\?.*)?$/

export function resolveSearch(table: unknown, source: ConfigSource): SearchConfig {
  const { origin } = source
  const own = checkConfig(searchSchema, table, origin, "search")
  const { base_url, api_key_env } = { ...DEFAULTS[own.engine], ...own }
  if (!base_url) throw configError(origin, "search.base_url", `is required for ${own.engine}`)
  const { origin: host, pathname, username } = new URL(base_url)
  if (username) throw configError(origin, "search.base_url", "must not hold a password; use api_key_env")
  return {
    ...own,
    base_url: host + pathname.replace(SURPLUS, ""),
    apiKey: api_key_env && requireSecret(source, api_key_env, "search.api_key_env"),
  }
}
