import type { MediaPart, Part } from "../internal/parts.js"
import type { InternalRequest } from "../internal/request.js"
import { streamedTextOf } from "../stream/fold.js"
import { stringifyJson } from "./json-numbers.js"

export const BYTES_PER_TOKEN = 3.5
const TOKENS_PER_MESSAGE = 4
const TOKENS_PER_MEDIA = 1500

const encoder = new TextEncoder()
const scratch = new Uint8Array(65_536)

/** Encodes into one buffer again and again, since only the number of bytes is needed. */
function textTokens(text: string): number {
  let bytes = 0
  for (let rest = text; rest !== ""; ) {
    const { read, written } = encoder.encodeInto(rest, scratch)
    bytes += written
    rest = rest.slice(read)
  }
  return bytes / BYTES_PER_TOKEN
}

function mediaTokens({ source }: MediaPart): number {
  const isText = source.type === "base64" && source.mediaType.startsWith("text/")
  return isText ? (source.data.length * 0.75) / BYTES_PER_TOKEN : TOKENS_PER_MEDIA
}

function partsTokens(parts: readonly Part[]): number {
  return parts.reduce((sum, part) => {
    if (part.type === "media") return sum + mediaTokens(part)
    return sum + (part.type === "tool-result" ? partsTokens(part.content) : textTokens(streamedTextOf(part)))
  }, 0)
}

/** For raw prompts and for texts to embed. */
export function estimateInputs(inputs: readonly (string | number[])[]): number {
  return Math.ceil(
    inputs.reduce((sum, input) => sum + (Array.isArray(input) ? input.length : textTokens(input)), 0),
  )
}

/** A rough count for providers that cannot give one. It errs high, as clients use it to stay inside a window. */
export function estimateTokens({ messages, tools, prompt }: InternalRequest): number {
  const raw = estimateInputs(prompt?.inputs ?? [])
  const conversation = messages.reduce((sum, { parts }) => sum + TOKENS_PER_MESSAGE + partsTokens(parts), 0)
  return Math.ceil(raw + conversation + (tools.length > 0 ? textTokens(stringifyJson(tools)) : 0))
}
