import type { FormatResponse } from "../../base.js"
import { withExtra } from "../../internal/extra.js"
import { streamedTextOf } from "../../stream/fold.js"
import { GEMINI } from "../protocol.js"
import type { ReplyBody } from "../types.js"
import { writeUsage } from "../usage.js"
import { PartWriter, replyHead, writeCandidate } from "./write-candidate.js"

export const writeReply: FormatResponse<ReplyBody> = (response, request, { losses }) => {
  const candidates = response.choices.map(({ parts, logprobs, finish }, index) => {
    const writer = new PartWriter(losses)
    return writeCandidate(
      index,
      [...parts.flatMap((part) => writer.finishPart(part, streamedTextOf(part))), ...writer.flush()],
      logprobs,
      finish,
    )
  })
  return withExtra(
    GEMINI,
    { candidates, usageMetadata: writeUsage(response.usage), ...replyHead(request) },
    response.extra,
  )
}
