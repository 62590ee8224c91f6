import type { GroundingMetadata } from "@google/genai"
import { ANTHROPIC } from "../anthropic/protocol.js"
import { BEDROCK } from "../bedrock/protocol.js"
import { GEMINI } from "../gemini/protocol.js"
import type { Protocol } from "../internal/extra.js"
import { RESPONSES } from "../openai/responses/protocol.js"
import { CHAT } from "../openai/shared/protocol.js"
import { asList, isBlank, isObject, type JsonObject, valueAt } from "../util/json.js"

// How each protocol says that a stretch of the answer rests on a web page.

export interface Page {
  url: string
  title: string
}

/** `start` and `end` are indexes into the answer's string. They are equal for a source of the answer as a whole. */
export interface Citation extends Page {
  start: number
  end: number
}

/** The citations in one field of a reply. An entry that cites something other than a page gives `undefined`. */
type ReadCitations = (value: unknown, text: string) => (Citation | undefined)[]

function citation(url: unknown, title: unknown, start: number, end = start): Citation | undefined {
  if (typeof url !== "string" || !/^https?:/.test(url)) return undefined
  return { url, title: typeof title === "string" ? title : "", start, end }
}

/** OpenAI counts code points, and Google bytes of UTF-8. */
const codePointsBefore = (text: string, index: number): number => [...text.slice(0, index)].length
export const bytesBefore = (text: string, index: number): number =>
  new TextEncoder().encode(text.slice(0, index)).length

function indexOfCodePoint(text: string, count: unknown): number {
  return typeof count === "number" ? [...text].slice(0, count).join("").length : text.length
}

function indexOfByte(text: string, count: unknown): number {
  return new TextDecoder().decode(new TextEncoder().encode(text).subarray(0, Number(count ?? 0))).length
}

const objectsOf = (list: unknown): JsonObject[] => asList(list).filter(isObject)

/** Responses has an annotation's fields at its top, and Chat under `url_citation`. */
const readAnnotations: ReadCitations = (annotations, text) =>
  objectsOf(annotations).map((annotation) => {
    const { url, title, start_index, end_index } = isObject(annotation.url_citation)
      ? annotation.url_citation
      : annotation
    return citation(url, title, indexOfCodePoint(text, start_index), indexOfCodePoint(text, end_index))
  })

/** A segment's offsets count from the start of its own part, so it is found by its text. */
const readGrounding: ReadCitations = (metadata, text) => {
  const { groundingChunks = [], groundingSupports = [] } = metadata as GroundingMetadata
  return groundingChunks.flatMap(({ web, maps, retrievedContext }, at) => {
    const { uri, title } = web ?? maps ?? retrievedContext ?? {}
    const spans = groundingSupports.flatMap(({ segment, groundingChunkIndices }) => {
      const start = segment?.text && groundingChunkIndices?.includes(at) ? text.indexOf(segment.text) : -1
      return start < 0 ? [] : [citation(uri, title, start, start + (segment?.text?.length ?? 0))]
    })
    return spans.length > 0 ? spans : [citation(uri, title, text.length)]
  })
}

/** The Gemini API calls the list `citationSources`, and Vertex `citations`. */
const readRecitations: ReadCitations = (metadata, text) =>
  objectsOf(valueAt(metadata, "citationSources") ?? valueAt(metadata, "citations")).map(
    ({ uri, title, startIndex, endIndex }) =>
      citation(uri, title, indexOfByte(text, startIndex), indexOfByte(text, endIndex)),
  )

/** Anthropic's and Bedrock's are for the whole of a text block. Perplexity's are bare URLs. */
const readSources: ReadCitations = (sources, text) =>
  asList(sources).map((source) =>
    isObject(source)
      ? citation(source.url ?? valueAt(source, "location.web.url"), source.title, 0, text.length)
      : citation(source, "", text.length),
  )

/** By the field of a reply that holds them. */
const READERS: Record<string, ReadCitations> = {
  annotations: readAnnotations,
  citationMetadata: readRecitations,
  citations: readSources,
  groundingMetadata: readGrounding,
  search_results: (results, text) =>
    objectsOf(results).map(({ url, title }) => citation(url, title, text.length)),
}

/** The citations among a reply's unmodelled fields, and the fields that they are the whole of. */
export function readCitations(
  unmodelled: JsonObject,
  text: string,
): { citations: Citation[]; fields: string[] } {
  const distinct = new Map<string, Citation>()
  const fields: string[] = []
  for (const field in READERS) {
    const found = isBlank(unmodelled[field]) ? [] : (READERS[field]?.(unmodelled[field], text) ?? [])
    if (found.length === 0 || !found.every((cited) => cited !== undefined)) continue
    fields.push(field)
    for (const cited of found) distinct.set(`${cited.start} ${cited.end} ${cited.url}`, cited)
  }
  return { citations: [...distinct.values()], fields }
}

/** Each page once. */
export function pagesOf(citations: readonly Page[]): Page[] {
  return [...new Map(citations.map(({ url, title }) => [url, { url, title }])).values()]
}

function urlCitation(text: string, { url, title, start, end }: Citation): JsonObject {
  return { url, title, start_index: codePointsBefore(text, start), end_index: codePointsBefore(text, end) }
}

export function writeAnnotations(text: string, citations: Citation[]): JsonObject[] {
  return citations.map((cited) => ({ type: "url_citation", ...urlCitation(text, cited) }))
}

/** `pages` may include some that nothing cites. */
export function writeGrounding(
  text: string,
  citations: Citation[],
  pages = pagesOf(citations),
): GroundingMetadata {
  const urls = pages.map(({ url }) => url)
  return {
    groundingChunks: pages.map(({ url, title }) => ({ web: { uri: url, title } })),
    groundingSupports: citations
      .filter(({ start, end }) => start < end)
      .map(({ url, start, end }) => ({
        segment: {
          startIndex: bytesBefore(text, start),
          endIndex: bytesBefore(text, end),
          text: text.slice(start, end),
        },
        groundingChunkIndices: [urls.indexOf(url)],
      })),
  }
}

/** Stands where Anthropic has an index that only it can issue. Such a citation is never sent to a provider. */
export const OWN_INDEX = "DGC1"

/** Where a protocol puts citations: on the text that they belong to, in a part of their own, or on the finish. */
export interface CitationWriter {
  on: "text" | "part" | "finish"
  field: string
  write(text: string, citations: Citation[]): unknown
  /** The stream's event for one entry of the list that `write` returned. */
  event?(entry: unknown, index: number): JsonObject
}

export const CITATION_WRITERS: Record<Protocol, CitationWriter> = {
  [RESPONSES]: {
    on: "text",
    field: "annotations",
    write: writeAnnotations,
    event: (annotation, annotation_index) => ({
      type: "response.output_text.annotation.added",
      annotation,
      annotation_index,
    }),
  },
  [ANTHROPIC]: {
    on: "text",
    field: "citations",
    // `cited_text` is the page's own words, which no other vendor gives.
    write: (_, citations) =>
      pagesOf(citations).map(({ url, title }) => ({
        type: "web_search_result_location",
        url,
        title,
        cited_text: "",
        encrypted_index: OWN_INDEX,
      })),
    event: (entry) => ({ type: "citations_delta", citation: entry }),
  },
  [BEDROCK]: {
    on: "text",
    field: "citations",
    write: (_, citations) =>
      pagesOf(citations).map(({ url, title }) => ({ title, location: { web: { url } } })),
    event: (entry) => ({ citation: entry }),
  },
  [CHAT]: {
    on: "part",
    field: "annotations",
    write: (text, citations) =>
      citations.map((cited) => ({ type: "url_citation", url_citation: urlCitation(text, cited) })),
  },
  [GEMINI]: { on: "finish", field: "groundingMetadata", write: (text, cited) => writeGrounding(text, cited) },
}
