import type { MediaPart, Part } from "../../internal/parts.js"
import type { InternalRequest } from "../../internal/request.js"
import type { ResolvedTarget } from "../../provider.js"
import { formatOf } from "../media.js"
import { BEDROCK } from "../protocol.js"

// Converse gives Claude only the text of a PDF, without its pictures or scanned pages, unless citations are enabled.

export function isPdf(part: Part): part is MediaPart {
  return part.type === "media" && formatOf(part) === "pdf"
}

/** Whether the request holds a PDF from a client that expects its pages to be seen. A Bedrock client chooses for itself. */
export function expectsPages({ protocol, messages }: InternalRequest): boolean {
  const holdsPdf = (part: Part): boolean =>
    part.type === "tool-result" ? part.content.some(isPdf) : isPdf(part)
  return protocol !== BEDROCK && messages.some(({ parts }) => parts.some(holdsPdf))
}

export function needsCitations(request: InternalRequest, { quirks }: ResolvedTarget): boolean {
  return !quirks.rejects?.includes("citations") && expectsPages(request)
}

/** Bedrock refuses citations in a tool's result, so a result's PDFs follow the last result of the message. */
export function withPdfsAfterResults(parts: readonly Part[]): Part[] {
  const pdfs: Part[] = []
  const left = parts.map((part): Part => {
    if (part.type !== "tool-result" || !part.content.some(isPdf)) return part
    pdfs.push(...part.content.filter(isPdf))
    const note = { type: "text", text: "The document follows the results." } as const
    return { ...part, content: part.content.map((item) => (isPdf(item) ? note : item)) }
  })
  return left.toSpliced(left.findLastIndex(({ type }) => type === "tool-result") + 1, 0, ...pdfs)
}
