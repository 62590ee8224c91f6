import type { ResponseFunctionWebSearch } from "openai/resources/responses/responses"
import * as z from "zod"
import { extraOf } from "../../../internal/extra.js"
import { writeAnnotations } from "../../../replies/citations.js"
import { resultsOf, type SearchDialect, type SearchOutcome } from "../../../search/web-search.js"
import { shortHash } from "../../../util/ids.js"
import { isObject, type JsonObject, stringsUnder } from "../../../util/json.js"
import { check, opt } from "../../../util/validate.js"
import { RESPONSES } from "../protocol.js"

const ITEM = "web_search_call"

const domains = opt(z.array(z.string()))
const toolSchema = z.object({
  filters: opt(z.object({ allowed_domains: domains, blocked_domains: domains })),
})

function item(
  id: string,
  status: ResponseFunctionWebSearch["status"],
  query: string,
  urls?: string[],
): JsonObject {
  const sources = urls?.map((url) => ({ type: "url" as const, url }))
  const action = { type: "search" as const, query, queries: [query], sources }
  return { type: ITEM, id, status, action } satisfies ResponseFunctionWebSearch
}

/** The item has no field for the results' text, and some clients drop its sources too. */
function readOutcome(status: unknown, action: JsonObject): SearchOutcome {
  if (status === "failed") return { type: "failure", code: "unavailable", reason: "the search failed" }
  const snippet = "The results' text was not kept. Search again if you need it."
  const sources = stringsUnder(action.sources, "url").map((url) => ({ title: "", url, snippet: "" }))
  return { type: "results", results: [...sources, { title: "", url: "", snippet }] }
}

export const responsesSearch: SearchDialect = {
  idPrefix: "ws_dgm",
  readTool({ name, value }) {
    if (!name.startsWith("web_search")) return undefined
    const { filters } = check(toolSchema, value, `tools.${name}`)
    return { allowedDomains: filters?.allowed_domains ?? [], blockedDomains: filters?.blocked_domains ?? [] }
  },
  writeTool({ allowedDomains, blockedDomains }) {
    if (blockedDomains.length > 0) return undefined
    const filters = allowedDomains.length > 0 ? { allowed_domains: allowedDomains } : undefined
    return { name: "web_search", value: { type: "web_search", filters } }
  },
  begin: (id, query) => ({
    part: { name: ITEM, value: item(id, "in_progress", query) },
    events: [{ type: `response.${ITEM}.in_progress` }, { type: `response.${ITEM}.searching` }],
  }),
  end(search) {
    const { id, query, outcome } = search
    if (outcome.type === "failure") return { events: [], value: item(id, "failed", query) }
    const urls = resultsOf([search]).map(({ url }) => url)
    return { events: [{ type: `response.${ITEM}.completed` }], value: item(id, "completed", query, urls) }
  },
  readPart({ name, value }) {
    if (name !== ITEM) return undefined
    const action = isObject(value.action) ? value.action : {}
    const query = String(action.query ?? action.queries ?? action.url ?? "")
    // Codex sends items back without their ids.
    const id = typeof value.id === "string" ? value.id : `ws_${shortHash(query)}`
    return { id, query, outcome: readOutcome(value.status, action) }
  },
  textExtra: (text, citations) => extraOf(RESPONSES, { annotations: writeAnnotations(text, citations) }),
}
