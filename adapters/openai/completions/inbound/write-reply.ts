import { withExtra } from "../../../internal/extra.js"
import { joinText } from "../../../internal/parts.js"
import type { InternalRequest } from "../../../internal/request.js"
import type { Finish, InternalResponse, TokenLogprob } from "../../../internal/response.js"
import { FINISH_NAMES } from "../../shared/finish.js"
import { FINGERPRINT, replyHead } from "../../shared/inbound/write-head.js"
import { writeLegacyLogprobs } from "../../shared/legacy-logprobs.js"
import { CHAT } from "../../shared/protocol.js"
import { measuredTimings } from "../../shared/timings.js"
import type { ReplyBody, ReplyHead } from "../../shared/types.js"
import { writeUsage } from "../../shared/usage.js"
import type { ReplyChoice, TextChoice } from "../types.js"

export const completionHead = (request: InternalRequest): ReplyHead =>
  replyHead(request, "text_completion", "cmpl-")

/** `end` is the length of the choice's text up to and including `text`. The tokens in `logprobs` end there too. */
export function writeChoice(
  index: number,
  text: string,
  end: number,
  logprobs?: TokenLogprob[],
  finish?: Finish,
): TextChoice {
  const offset = Math.max(0, end - (logprobs ?? []).reduce((sum, { token }) => sum + token.length, 0))
  const reason = finish && FINISH_NAMES[finish.reason === "tool-calls" ? "stop" : finish.reason]
  return { index, text, logprobs: writeLegacyLogprobs(logprobs, offset), finish_reason: reason ?? null }
}

/** The choice in the shape of the route that was called. */
export function shapeForRoute(choice: TextChoice, { delivery }: InternalRequest): ReplyChoice {
  if (delivery.variant !== "fim") return choice
  const { index, text: content, logprobs, finish_reason } = choice
  return delivery.stream
    ? { index, logprobs, finish_reason, delta: { role: "assistant", content } }
    : { index, logprobs, finish_reason, message: { role: "assistant", content } }
}

export function writeReply(response: InternalResponse, request: InternalRequest): ReplyBody<ReplyChoice> {
  const choices = response.choices.map(({ parts, logprobs, finish }, index) => {
    const text = joinText(parts, "")
    return shapeForRoute(writeChoice(index, text, text.length, logprobs, finish), request)
  })
  const body: ReplyBody<ReplyChoice> = {
    ...completionHead(request),
    choices,
    usage: writeUsage(response.usage),
    timings: measuredTimings(response),
  }
  return { system_fingerprint: FINGERPRINT, ...withExtra<typeof body>(CHAT, body, response.extra) }
}
