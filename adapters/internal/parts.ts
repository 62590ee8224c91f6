import type { JsonObject } from "../util/json.js"
import type { Summary } from "./context-edits.js"
import type { Extra, Protocol } from "./extra.js"

/** Opaque state that a vendor attaches to its output and wants back on the next turn. */
export interface Seal {
  /** The vendor that can read it, such as `anthropic`. */
  issuer: string
  /** The wire field that it came from, and so the only one that it may go back to. */
  kind: "signature" | "redacted" | "encrypted" | "thought" | "details"
  data: string
  /** The id of the item it seals, where the issuer checks that. */
  id?: string
}

/** A request to cache the prompt up to here. */
export interface CacheHint {
  ttl?: string
}

interface PartBase {
  cache?: CacheHint
  extra?: Extra
}

export interface TextPart extends PartBase {
  type: "text"
  text: string
  seal?: Seal
  /** The only vendor that has a use for this text. It is dropped for every other. */
  onlyFor?: string
}

export interface ReasoningPart extends PartBase {
  type: "reasoning"
  text: string
  seal?: Seal
}

export interface RefusalPart extends PartBase {
  type: "refusal"
  text: string
}

export type MediaKind = "image" | "audio" | "video" | "document"

export type MediaSource =
  { type: "base64"; mediaType: string; data: string } | { type: "url"; url: string; mediaType?: string }

export interface MediaPart extends PartBase {
  type: "media"
  kind: MediaKind
  source: MediaSource
  filename?: string
  /** OpenAI's resolution hint for an image. */
  detail?: string
  /** Why it could not be converted or fetched for the model, such as "the PDF is encrypted". No model then takes it. */
  obstacle?: string
}

export interface ToolCallPart extends PartBase {
  type: "tool-call"
  id: string
  name: string
  namespace?: string
  /** Source text: JSON, or free text for a custom tool. Parsing it would round big integers. */
  arguments: string
  custom?: boolean
  seal?: Seal
}

export interface ToolResultPart extends PartBase {
  type: "tool-result"
  callId: string
  /** The tool's name, if the client gave it. */
  name?: string
  content: ContentPart[]
  isError?: boolean
  custom?: boolean
}

/** A block that we do not model, such as a hosted tool's call. Only its own protocol gets it unchanged. */
export interface NativePart extends PartBase {
  type: "native"
  protocol: Protocol
  /** What its protocol calls it, for the loss report. */
  name: string
  value: JsonObject
  /** The text that a model of another protocol gets in its place. */
  text?: string
  /** The parts that a model of another protocol gets in its place, where `text` cannot hold all of it. */
  parts?: ContentPart[]
  /** Its content is elsewhere in the request too, so dropping it is no loss. */
  carried?: boolean
  /** The name of the deferred tool that it tells the model about. */
  reveals?: string
  /** Set for a compaction block whose summary we can read. */
  summary?: Summary
}

export type ContentPart = TextPart | MediaPart | NativePart
export type OutputPart = TextPart | ReasoningPart | RefusalPart | ToolCallPart | NativePart
export type Part = OutputPart | MediaPart | ToolResultPart

export type PartOf<Type extends Part["type"]> = Extract<Part, { type: Type }>

export function partsOf<Type extends Part["type"]>(parts: readonly Part[], type: Type): PartOf<Type>[] {
  return parts.filter((part): part is PartOf<Type> => part.type === type)
}

/** The texts of a prompt's parts, for a target that takes one string. */
export function joinText(parts: readonly Part[], separator = "\n\n"): string {
  return parts
    .map((part) => (part.type === "text" || part.type === "refusal") && part.text)
    .filter(Boolean)
    .join(separator)
}

export function joinReasoning(parts: readonly Part[]): string {
  let thinking = ""
  for (const part of parts) if (part.type === "reasoning") thinking += part.text
  return thinking
}

export function isContent(part: Part): part is ContentPart {
  return part.type === "text" || part.type === "media" || part.type === "native"
}

export function isResult(part: Part): part is ToolResultPart {
  return part.type === "tool-result"
}

/** What a part holds, without its cache mark, its seal and its extra. A part's `content` spelling stands for this. */
export function contentOf(part: Part): unknown {
  switch (part.type) {
    case "media":
      return part.source
    case "native":
      return part.value
    case "tool-call":
      return [part.id, part.name, part.arguments]
    case "tool-result":
      return [part.callId, part.isError, [...part.content]]
    default:
      return part.text
  }
}
