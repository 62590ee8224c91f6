import type { FormatResponse } from "../../../base.js"
import { carrierFor } from "../../../seals/seals.js"
import type { ReplyBody } from "../types.js"
import { makesItem, ResponseBuilder } from "./build-response.js"
import { type CompactedBody, writeCompacted } from "./compaction.js"
import { expandItems } from "./expand-items.js"

export const writeReply: FormatResponse<ReplyBody | CompactedBody> = (response, request, context) => {
  const builder = new ResponseBuilder(request, context)
  builder.noteProviderId(response.id)
  const { parts, finish, logprobs } = response.choices[0] ?? { parts: [], finish: { reason: "stop" } }
  const firstText = parts.find((part) => part.type === "text" && part.text)
  for (const part of parts) {
    const carried = carrierFor(part)
    if (carried?.on === "call") builder.addCarrier(carried)
    if (makesItem(part)) builder.add(part, builder.nextId(part), part === firstText ? logprobs : undefined)
    if (carried?.on === "text") builder.addCarrier(carried)
  }
  const body = builder.finish(finish, response)
  const { compacted } = request.delivery
  return compacted ? writeCompacted(body, expandItems(String(body.id), compacted)) : body
}
