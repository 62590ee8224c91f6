import type { Candidate, GroundingMetadata, Interactions } from "@google/genai"
import { bytesBefore, type Citation } from "../../replies/citations.js"
import { randomId } from "../../util/ids.js"
import { urlResult } from "./hosted-steps.js"
import type { Step } from "./types.js"

// `generateContent` tells of searches and fetched pages at the end of a reply, in fields of the candidate.

/** A citation's offsets count bytes. */
export function urlCitations(text: string, citations: Citation[]): Interactions.URLCitation[] {
  return citations.map(({ url, title, start, end }) => ({
    type: "url_citation",
    url,
    title,
    start_index: bytesBefore(text, start),
    end_index: bytesBefore(text, end),
  }))
}

function searchSteps({ webSearchQueries: queries, searchEntryPoint }: GroundingMetadata = {}): Step[] {
  if (!queries?.length) return []
  const id = randomId("call_")
  const search_suggestions = searchEntryPoint?.renderedContent
  return [
    { type: "google_search_call", id, arguments: { queries } },
    { type: "google_search_result", call_id: id, result: search_suggestions ? [{ search_suggestions }] : [] },
  ]
}

function fetchSteps({ urlMetadata = [] }: Candidate["urlContextMetadata"] = {}): Step[] {
  if (urlMetadata.length === 0) return []
  const id = randomId("call_")
  const result = urlMetadata.map(urlResult)
  return [
    { type: "url_context_call", id, arguments: { urls: result.flatMap(({ url }) => url ?? []) } },
    { type: "url_context_result", call_id: id, result },
  ]
}

/** The steps for what the candidate tells of, except for a tool that already has steps among `shown`. */
export function groundingSteps(candidate: Candidate, shown: readonly Step[]): Step[] {
  const types = new Set(shown.map(({ type }) => type))
  return [
    ...(types.has("google_search_call") ? [] : searchSteps(candidate.groundingMetadata)),
    ...(types.has("url_context_call") ? [] : fetchSteps(candidate.urlContextMetadata)),
  ]
}
