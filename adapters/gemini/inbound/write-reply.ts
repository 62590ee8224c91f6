import { withExtra } from "../../internal/extra.js"
import type { InternalRequest } from "../../internal/request.js"
import type { InternalResponse } from "../../internal/response.js"
import { streamedTextOf } from "../../stream/fold.js"
import type { ReplyContext } from "../../wire.js"
import { GEMINI } from "../protocol.js"
import type { ReplyBody } from "../types.js"
import { writeUsage } from "../usage.js"
import { PartWriter, replyHead, writeCandidate } from "./write-candidate.js"

export function writeReply(
  response: InternalResponse,
  request: InternalRequest,
  { losses }: ReplyContext,
): ReplyBody {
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
