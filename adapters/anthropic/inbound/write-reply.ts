import type { ThinkingBlock } from "@anthropic-ai/sdk/resources/messages"
import type { FormatResponse } from "../../base.js"
import { withExtra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { OutputPart } from "../../internal/parts.js"
import type { InternalRequest } from "../../internal/request.js"
import { sealsIntoIds } from "../../seals/call-capsule.js"
import { packCapsule } from "../../seals/capsule.js"
import { carrierFor, isSealOf, writeSeal } from "../../seals/seals.js"
import { replyArguments } from "../../shared/history.js"
import { randomId } from "../../util/ids.js"
import { verbatim } from "../../util/vendor-types.js"
import type { ReplyContext } from "../../wire.js"
import { writeFinish } from "../finish.js"
import { ANTHROPIC, REDACTED, SIGNATURE } from "../protocol.js"
import type { ReplyBlock, ReplyBody, ReplyHead } from "../types.js"
import { writeUsage } from "../usage.js"

/** A reply's part as a block, or `undefined` if this protocol shows nothing for it. */
export function writeReplyBlock(part: OutputPart, losses: Losses): ReplyBlock | undefined {
  const complete = (block: ReplyBlock): ReplyBlock => withExtra(ANTHROPIC, block, part.extra)
  switch (part.type) {
    case "native":
      return part.protocol === ANTHROPIC ? verbatim(part.value) : undefined
    case "tool-call":
      return complete({ type: "tool_use", id: part.id, name: part.name, input: replyArguments(part, losses) })
    case "reasoning":
      if (isSealOf(part.seal, REDACTED)) return complete({ type: "redacted_thinking", data: part.seal.data })
      if (!part.text && !part.seal) return undefined
      return complete({
        type: "thinking",
        thinking: part.text,
        signature: writeSeal({ seal: part.seal }, SIGNATURE, losses),
      })
    default:
      return part.text ? complete({ type: "text", text: part.text }) : undefined
  }
}

/**
 * Text and tool calls have no field for a seal. An empty thinking block carries theirs, because clients
 * send a thinking block's signature back unchanged.
 */
export function carrierBlock(part: OutputPart, losses: Losses): ThinkingBlock | undefined {
  const contents = carrierFor(part)
  return contents && { type: "thinking", thinking: "", signature: packCapsule(contents, losses) }
}

/**
 * Clients take the last block for the answer, so no carrier may follow the last text. Only Gemini seals text, and it
 * does not require that seal back.
 */
export function dropFinalSeal(losses: Losses): void {
  losses.add("reply.text", "dropped", "unsupported-reasoning")
}

/** A thread that the provider holds goes on from the provider's id, and one of ours from its turn's. */
export function replyHead(request: InternalRequest, { turn }: ReplyContext, providerId?: string): ReplyHead {
  const id = turn?.id ?? (request.extra?.fields.thread ? providerId : undefined) ?? randomId("msg_")
  return { id, type: "message", role: "assistant", model: request.model }
}

export const writeReply: FormatResponse<ReplyBody> = (response, request, context) => {
  const { losses } = context
  const { parts, finish } = response.choices[0] ?? { parts: [], finish: { reason: "stop" } }
  const content: ReplyBlock[] = []
  let waiting: ThinkingBlock[] = []
  for (const part of request.delivery.dropsThinking ? parts.map(sealsIntoIds(context)) : parts) {
    const [block, carrier] = [writeReplyBlock(part, losses), carrierBlock(part, losses)]
    if (carrier && part.type === "tool-call") waiting.push(carrier)
    if (block) {
      content.push(...waiting, block)
      waiting = []
    }
    if (carrier && part.type === "text") waiting.push(carrier)
  }
  if (waiting.length > 0) dropFinalSeal(losses)
  const wire: ReplyBody = Object.assign(
    replyHead(request, context, response.id),
    { content },
    writeFinish(finish),
    {
      usage: writeUsage(response.usage),
    },
  )
  // Anthropic refuses a history that has an empty message.
  context.turn?.keep(wire.id, {
    response: {},
    output: content.length > 0 ? [{ role: "assistant", content }] : [],
  })
  return withExtra(ANTHROPIC, wire, response.extra)
}
