import { anthropicSearch } from "../anthropic/inbound/web-search.js"
import { ANTHROPIC } from "../anthropic/protocol.js"
import { geminiSearch } from "../gemini/inbound/web-search.js"
import { INTERACTIONS } from "../gemini/interactions/protocol.js"
import { interactionsSearch } from "../gemini/interactions/web-search.js"
import { GEMINI } from "../gemini/protocol.js"
import { responsesSearch } from "../openai/responses/inbound/web-search.js"
import { RESPONSES } from "../openai/responses/protocol.js"
import type { SearchDialect } from "./web-search.js"

/** The protocols that have a hosted web search. */
export const SEARCH_DIALECTS: Record<string, SearchDialect> = {
  [ANTHROPIC]: anthropicSearch,
  [RESPONSES]: responsesSearch,
  [GEMINI]: geminiSearch,
  [INTERACTIONS]: interactionsSearch,
}
