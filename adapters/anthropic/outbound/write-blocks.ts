import type { DocumentBlockParam } from "@anthropic-ai/sdk/resources/messages"
import { withExtra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { MediaPart, NativePart, Part } from "../../internal/parts.js"
import { OWN_INDEX } from "../../replies/citations.js"
import { addCacheMark } from "../../shared/cache-hint.js"
import { argumentsObject } from "../../shared/history.js"
import { plainTextOf } from "../../shared/media.js"
import { omit, stringsUnder } from "../../util/json.js"
import { verbatim } from "../../util/vendor-types.js"
import { ANTHROPIC } from "../protocol.js"
import type { RequestBlock } from "../types.js"

const CACHE_STYLE = { cache_hints: "cache_control" } as const

export function hasFormatFor(part: MediaPart): boolean {
  const { kind, source } = part
  if (kind !== "document") return kind === "image"
  return (
    source.type === "url" || source.mediaType === "application/pdf" || source.mediaType.startsWith("text/")
  )
}

function writeSource(part: MediaPart): DocumentBlockParam["source"] {
  const { source } = part
  if (source.type === "url") return { type: "url", url: source.url }
  const text = plainTextOf(part)
  if (text !== undefined) return { type: "text", media_type: "text/plain", data: text }
  return { type: "base64", media_type: verbatim(source.mediaType), data: source.data }
}

function writeBlock(part: Exclude<Part, NativePart>, path: string, losses: Losses): RequestBlock | undefined {
  switch (part.type) {
    case "text":
    case "refusal":
      // Anthropic refuses an empty text block.
      return part.text === "" ? undefined : { type: "text", text: part.text }
    case "media":
      return {
        type: part.kind === "document" ? "document" : "image",
        source: writeSource(part),
        title: part.kind === "document" ? part.filename : undefined,
      }
    case "reasoning":
      if (part.seal?.kind === "redacted") return { type: "redacted_thinking", data: part.seal.data }
      return { type: "thinking", thinking: part.text, signature: part.seal?.data ?? "" }
    case "tool-call":
      return { type: "tool_use", id: part.id, name: part.name, input: argumentsObject(part, path, losses) }
    case "tool-result": {
      const content = writeBlocks(part.content, path, losses)
      const [only] = content
      const plain = content.length === 1 && only?.type === "text" && Object.keys(only).length === 2
      return {
        type: "tool_result",
        tool_use_id: part.callId,
        // Anthropic refuses an error that has no content.
        content: plain ? only.text : content.length > 0 ? content : part.isError ? "Error" : undefined,
        is_error: part.isError,
      }
    }
  }
}

/** Anthropic refuses a citation that it did not issue, which a client may have had from another model's reply. */
function withoutOwnCitations(block: RequestBlock): RequestBlock {
  if (!("citations" in block) || !stringsUnder(block.citations, "encrypted_index").includes(OWN_INDEX))
    return block
  return verbatim(omit(block, ["citations"]))
}

/** The blocks of a request. */
export function writeBlocks(parts: readonly Part[], path: string, losses: Losses): RequestBlock[] {
  const blocks: RequestBlock[] = []
  for (const part of parts) {
    if (part.type === "native") blocks.push(verbatim(part.value))
    else {
      const block = writeBlock(part, path, losses)
      if (block) blocks.push(withoutOwnCitations(complete(block, part)))
    }
  }
  return blocks
}

/** Adds a block's, a tool's or a request's cache mark and unmodelled fields. */
export function complete<Wire extends object>(wire: Wire, source: Pick<Part, "cache" | "extra">): Wire {
  return withExtra<Wire>(ANTHROPIC, addCacheMark(ANTHROPIC, wire, source, CACHE_STYLE), source.extra)
}
