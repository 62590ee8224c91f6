import { REDACTED, SIGNATURE } from "../../anthropic/protocol.js"
import type { FormatResponse } from "../../base.js"
import { extraFields } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { OutputPart, ReasoningPart } from "../../internal/parts.js"
import type { InternalResponse } from "../../internal/response.js"
import { packCapsule } from "../../seals/capsule.js"
import { carrierFor, isSealOf, writeSeal } from "../../seals/seals.js"
import { replyArguments } from "../../shared/history.js"
import { textToBase64 } from "../../util/base64.js"
import { verbatim } from "../../util/vendor-types.js"
import { writeFinish } from "../finish.js"
import { BEDROCK } from "../protocol.js"
import type { Block, Metadata, ReplyBody } from "../types.js"
import { writeUsage } from "../usage.js"

/** The seal of a reasoning part, in the field that the client sends back. */
export function sealFields(
  { seal }: ReasoningPart,
  losses: Losses,
): { redactedContent: string } | { signature: string } {
  if (isSealOf(seal, REDACTED)) return { redactedContent: textToBase64(seal.data) }
  return { signature: writeSeal({ seal }, SIGNATURE, losses) }
}

/**
 * A tool call has no field for a seal, so the signature of an empty reasoning block before it carries one.
 * Only Gemini seals text, and it does not require that seal back.
 */
export function carrierSignature(part: OutputPart, losses: Losses): string | undefined {
  const contents = carrierFor(part)
  if (contents?.on === "text") losses.add("reply.text", "dropped", "unsupported-reasoning")
  return contents?.on === "call" ? packCapsule(contents, losses) : undefined
}

function writeBlock(part: OutputPart, losses: Losses): Block | undefined {
  switch (part.type) {
    case "native":
      return part.protocol === BEDROCK ? verbatim(part.value) : undefined
    case "tool-call":
      return { toolUse: { toolUseId: part.id, name: part.name, input: replyArguments(part, losses) } }
    case "reasoning": {
      if (!part.text && !part.seal) return undefined
      const seal = sealFields(part, losses)
      return {
        reasoningContent: "signature" in seal ? { reasoningText: { text: part.text, ...seal } } : seal,
      }
    }
    default: {
      const { text } = part
      const { citations } = extraFields(BEDROCK, part.extra)
      if (citations) return { citationsContent: { content: [{ text }], citations: verbatim(citations) } }
      return text ? { text } : undefined
    }
  }
}

/** The latency is Bedrock's own or the engine's. No other provider reports one. */
export function writeMetadata({ usage, extra }: Pick<InternalResponse, "usage" | "extra">): Metadata {
  const latencyMs = Math.round((usage?.prefillMs ?? 0) + (usage?.decodeMs ?? 0))
  return { metrics: { latencyMs }, ...extraFields(BEDROCK, extra), usage: writeUsage(usage) }
}

export const writeReply: FormatResponse<ReplyBody> = (response, _, { losses }) => {
  const { parts, finish } = response.choices[0] ?? { parts: [], finish: { reason: "stop" } }
  const content: Block[] = []
  for (const part of parts) {
    const signature = carrierSignature(part, losses)
    if (signature) content.push({ reasoningContent: { reasoningText: { text: "", signature } } })
    const block = writeBlock(part, losses)
    if (block) content.push(block)
  }
  return {
    output: { message: { role: "assistant", content } },
    ...writeFinish(finish),
    ...writeMetadata(response),
  }
}
