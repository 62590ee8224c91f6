import { withExtra } from "../../../internal/extra.js"
import { joinText } from "../../../internal/parts.js"
import type { InternalRequest } from "../../../internal/request.js"
import type { Finish, InternalResponse, TokenLogprob } from "../../../internal/response.js"
import type { JsonObject } from "../../../util/json.js"
import { FINISH_NAMES } from "../../shared/finish.js"
import { FINGERPRINT, replyHead } from "../../shared/inbound/write-head.js"
import { writeLegacyLogprobs } from "../../shared/legacy-logprobs.js"
import { CHAT } from "../../shared/protocol.js"
import { writeUsage } from "../../shared/usage.js"

export const head = (request: InternalRequest): JsonObject => replyHead(request, "text_completion", "cmpl-")

/** `end` is how long the choice's text is with this piece. The tokens are the last of that text. */
export function writeChoice(
  index: number,
  text: string,
  end: number,
  logprobs?: TokenLogprob[],
  finish?: Finish,
): JsonObject {
  const offset = Math.max(0, end - (logprobs ?? []).reduce((sum, { token }) => sum + token.length, 0))
  const reason = finish && FINISH_NAMES[finish.reason === "tool-calls" ? "stop" : finish.reason]
  return { index, text, logprobs: writeLegacyLogprobs(logprobs, offset), finish_reason: reason ?? null }
}

/** The fill-in-the-middle route puts its text where chat does. */
export function inVariant(choice: JsonObject, { delivery }: InternalRequest): JsonObject {
  if (delivery.variant !== "fim") return choice
  const { text: content, ...rest } = choice
  return { ...rest, [delivery.stream ? "delta" : "message"]: { role: "assistant", content } }
}

export function formatResponse(response: InternalResponse, request: InternalRequest): JsonObject {
  const choices = response.choices.map(({ parts, logprobs, finish }, index) => {
    const text = joinText(parts, "")
    return inVariant(writeChoice(index, text, text.length, logprobs, finish), request)
  })
  // A provider's completion is read by the chat reader, and so its extra bears that protocol's name.
  return {
    system_fingerprint: FINGERPRINT,
    ...withExtra(CHAT, { ...head(request), choices, usage: writeUsage(response.usage) }, response.extra),
  }
}
