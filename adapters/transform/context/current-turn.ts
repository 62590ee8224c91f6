import { lostContext } from "../../internal/losses.js"
import { isResult, type MediaPart, type Part } from "../../internal/parts.js"
import type { Message } from "../../internal/request.js"
import { mediaTypeOf, plainTextOf, withTrueType } from "../../shared/media.js"
import { type ModelRules, takesMedia } from "../quirks.js"
import { partReference } from "./references.js"

const isAttachmentsOnly = ({ role, parts }: Message): boolean =>
  role === "user" && parts.every(({ type }) => type === "media" || type === "native")

/**
 * The messages that the user has just written: the last one, with any bare attachments directly before it. There are
 * none in a tool loop, where the client adds what a tool returned and would send it again after every refusal.
 */
export function currentTurn(messages: readonly Message[]): readonly Message[] {
  const last = messages.findLastIndex(({ role }) => role === "user")
  if (last < 0) return []
  let first = last
  while (first > 0 && isAttachmentsOnly(messages[first - 1] as Message)) first--
  // Clients of a protocol whose results hold only text put a tool's image in the message after the result.
  const inToolLoop = messages
    .slice(Math.max(first - 1, 0), last + 1)
    .some(({ parts }) => parts.some(isResult))
  return inToolLoop ? [] : messages.slice(first, last + 1)
}

function assertMediaReadable(given: MediaPart, path: string, rules: ModelRules): void {
  const part = withTrueType(given)
  if (takesMedia(rules, part) || plainTextOf(part) !== undefined) return
  const { kind, source, obstacle } = part
  const form = source.type === "url" ? "a URL" : source.mediaType
  const reason = obstacle ?? `this model cannot read it (${form})`
  // Claude Code takes a refused file out of its history only if it reads these words. Otherwise it sends the file again.
  const refusal = `Could not process ${kind === "document" ? "PDF" : kind}`
  const isKnownToClients = kind === "image" || mediaTypeOf(source) === "application/pdf"
  throw lostContext(`${path}.${kind}`, isKnownToClients ? `${refusal}: ${reason}` : reason)
}

function assertReadable(part: Part, path: string, rules: ModelRules): void {
  if (part.type === "media") return assertMediaReadable(part, path, rules)
  if (part.type !== "native" || part.protocol === rules.protocol || part.text || part.carried) return
  // A reference is refused in any turn, under the name of its field.
  if (partReference(part, path) || part.name.startsWith("tool_")) return
  throw lostContext(`${path}.${part.name}`, "this model's protocol has no such content")
}

/** Responses' items that answer a call of a tool which we do not model, such as `mcp_approval_response`. */
const ANSWER_ITEM = /_(output|response)$/

/** Throws if the model would not get a part of the system prompt, or of what it is to answer now. */
export function assertTurnReadable(messages: readonly Message[], rules: ModelRules): void {
  for (const { role, parts, path } of messages) {
    if (role !== "system") break
    for (const part of parts) if (part.type === "media") assertReadable(part, path, rules)
  }
  for (const { parts, path } of currentTurn(messages))
    for (const part of parts) assertReadable(part, path, rules)
  const last = messages.at(-1)
  const answer = last?.parts.at(-1)
  if (last && answer?.type === "native" && ANSWER_ITEM.test(answer.name))
    assertReadable(answer, last.path, rules)
}
