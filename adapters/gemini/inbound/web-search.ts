import type { GroundingMetadata } from "@google/genai"
import { extraOf } from "../../internal/extra.js"
import { writeGrounding } from "../../replies/citations.js"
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
  writeTool({ allowedDomains, blockedDomains }) {
    const isOpen = allowedDomains.length === 0 && blockedDomains.length === 0
    return isOpen ? { name: "googleSearch", value: { googleSearch: {} } } : undefined
  },
  finishExtra(searches, text, citations) {
    const lines = citations.map((cited) => ({
      ...cited,
      start: text.lastIndexOf("\n", cited.start) + 1,
      // Clients insert a citation marker at a segment's end, which must not fall inside a Markdown link.
      end: text[cited.end] === ")" ? cited.end + 1 : cited.end,
    }))
    const groundingMetadata: GroundingMetadata = {
      webSearchQueries: searches.map(({ query }) => query),
      ...writeGrounding(text, lines, resultsOf(searches)),
    }
    return extraOf(GEMINI, { groundingMetadata })
  },
}
