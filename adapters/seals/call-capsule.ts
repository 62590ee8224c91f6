import type { OutputPart } from "../internal/parts.js"
import { isObject } from "../util/json.js"
import type { ReplyContext } from "../wire.js"
import { type Capsule, openCapsule, packCapsule } from "./capsule.js"
import { PendingReasoning } from "./seals.js"

// Chat and Ollama have no field for a seal, so the capsule that a tool loop needs goes on the tool call,
// twice: in `extra_content`, for clients that send unknown fields back, and in the id, which every client
// sends back.

const SEPARATOR = "__DGM"
const ID_LIMIT = 16_384

export interface SealedCall {
  id: string
  extra_content?: { dragoman: string }
}

export function sealCall(id: string, contents: Capsule | undefined, context: ReplyContext): SealedCall {
  if (!contents) return { id }
  const packed = packCapsule(contents, context.losses)
  const sealedId = `${id}__${packed.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`
  const wanted = context.sealsInIds ?? true
  if (wanted && sealedId.length > ID_LIMIT)
    context.losses.add("reply.tool_call.id", "changed", "oversized-seal")
  return { id: wanted && sealedId.length <= ID_LIMIT ? sealedId : id, extra_content: { dragoman: packed } }
}

export function bareCallId(id: string): string {
  const at = id.indexOf(SEPARATOR)
  return at < 0 ? id : id.slice(0, at)
}

export function openCall(id: string, extraContent: unknown): Capsule | undefined {
  const field = isObject(extraContent) ? extraContent.dragoman : undefined
  if (typeof field === "string") return openCapsule(field)
  const at = id.indexOf(SEPARATOR)
  return at < 0 ? undefined : openCapsule(id.slice(at + "__".length))
}

/**
 * For a client that has a field for seals and does not send it back. The returned function must see each finished
 * thought and each call of a reply, in order. It moves their seals into the calls' ids.
 */
export function sealsIntoIds(context: ReplyContext): (part: OutputPart) => OutputPart {
  const reasoning = new PendingReasoning()
  return (part) => {
    if (part.type === "reasoning" && part.seal) reasoning.add(part.text, part.seal)
    if (part.type !== "tool-call") return part
    const { id } = sealCall(part.id, reasoning.take(part.seal), context)
    return id === part.id ? part : { ...part, id, seal: undefined }
  }
}
