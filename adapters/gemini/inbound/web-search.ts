import type { GroundingMetadata } from "@google/genai"
import { extraOf } from "../../internal/extra.js"
import { resultsOf, type SearchDialect } from "../../search/web-search.js"
import { asList, isObject } from "../../util/json.js"
import { GEMINI } from "../protocol.js"

const SEARCH_TOOL = /^google_?search(_?retrieval)?$/i

export const geminiSearch: SearchDialect = {
  idPrefix: "search_",
  readTool({ name, value }) {
    if (!SEARCH_TOOL.test(name)) return undefined
    const options = value[name]
    const excluded = isObject(options) ? (options.excludeDomains ?? options.exclude_domains) : undefined
    return { allowedDomains: [], blockedDomains: asList(excluded).map(String) }
  },
  finishExtra(searches, text, citations) {
    const results = resultsOf(searches)
    const bytes = (index: number): number => new TextEncoder().encode(text.slice(0, index)).length
    const groundingMetadata: GroundingMetadata = {
      webSearchQueries: searches.map(({ query }) => query),
      groundingChunks: results.map(({ url, title }) => ({ web: { uri: url, title } })),
      groundingSupports: citations.map(({ result, start, end: urlEnd }) => {
        // Clients insert a citation marker at a segment's end, which must not fall inside a Markdown link.
        const end = text[urlEnd] === ")" ? urlEnd + 1 : urlEnd
        const line = text.lastIndexOf("\n", start) + 1
        return {
          segment: { startIndex: bytes(line), endIndex: bytes(end), text: text.slice(line, end) },
          groundingChunkIndices: [results.findIndex(({ url }) => url === result.url)],
        }
      }),
    }
    return extraOf(GEMINI, { groundingMetadata })
  },
}
