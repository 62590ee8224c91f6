import type { Interactions } from "@google/genai"
import * as z from "zod"
import type { SearchDialect, SearchOutcome } from "../../search/web-search.js"
import { asList, type JsonObject, valueAt } from "../../util/json.js"
import { asJsonText } from "../../util/json-text.js"
import { geminiSearch } from "../inbound/web-search.js"
import { openSignature, packSignature } from "./signatures.js"

const ID_PREFIX = "search_dgm"
const [CALL, RESULT] = ["google_search_call", "google_search_result"] as const

const outcomeSchema: z.ZodType<SearchOutcome> = z.union([
  z.object({
    type: z.literal("results"),
    results: z.array(z.object({ title: z.string(), url: z.string(), snippet: z.string() })),
  }),
  z.object({
    type: z.literal("failure"),
    code: z.literal("unavailable").catch("unavailable"),
    reason: z.string(),
  }),
])

const NOT_KEPT: SearchOutcome = { type: "failure", code: "unavailable", reason: "its results were not kept" }

function callStep(id: string, query: string): JsonObject {
  return { type: CALL, id, arguments: { queries: [query] } } satisfies Interactions.GoogleSearchCallStep
}

/** As in `generateContent`, except that each search is a pair of steps, which keep its results for later turns. */
export const interactionsSearch: SearchDialect = {
  ...geminiSearch,
  idPrefix: ID_PREFIX,
  begin: (id, query) => ({ part: { name: CALL, value: callStep(id, query) }, events: [] }),
  end({ id, query, outcome }) {
    const step: Interactions.GoogleSearchResultStep = {
      type: RESULT,
      call_id: id,
      result: [],
      is_error: outcome.type === "failure",
      signature: packSignature({ outcome }),
    }
    return { events: [], value: callStep(id, query), next: { name: RESULT, value: { ...step } } }
  },
  readPart({ name, value }) {
    const id = asJsonText(value.id ?? value.call_id)
    if (!id.startsWith(ID_PREFIX)) return undefined
    if (name === CALL)
      return { id, query: asList(valueAt(value, "arguments.queries")).map(asJsonText).join(" ") }
    return { id, outcome: outcomeSchema.safeParse(openSignature(value.signature).outcome).data ?? NOT_KEPT }
  },
}
