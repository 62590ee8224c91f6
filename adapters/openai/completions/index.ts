import { BaseAdapter, type StreamFormatter } from "../../base.js"
import { withExtra } from "../../internal/extra.js"
import { joinText } from "../../internal/parts.js"
import type { InternalRequest } from "../../internal/request.js"
import type { Finish, InternalResponse, TokenLogprob } from "../../internal/response.js"
import type { Route } from "../../routes.js"
import type { JsonObject } from "../../util/json.js"
import { errorResponse } from "../chat/errors.js"
import { FINISH_NAMES } from "../chat/finish.js"
import { writeLegacyLogprobs } from "../chat/legacy-logprobs.js"
import { CHAT } from "../chat/protocol.js"
import { FINGERPRINT, replyHead } from "../chat/reply-parts.js"
import { type ChoiceChunk, ChoiceStreamFormatter } from "../chat/sse-formatter.js"
import { writeUsage } from "../chat/usage.js"
import { COMPLETIONS, FIM_PATH, parseRequest } from "./parse-request.js"

const head = (request: InternalRequest): JsonObject => replyHead(request, "text_completion", "cmpl-")

/** `end` is how long the choice's text is with this piece. The tokens are the last of that text. */
function writeChoice(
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
function inVariant(choice: JsonObject, { delivery }: InternalRequest): JsonObject {
  if (delivery.variant !== "fim") return choice
  const { text: content, ...rest } = choice
  return { ...rest, [delivery.stream ? "delta" : "message"]: { role: "assistant", content } }
}

class CompletionStreamFormatter extends ChoiceStreamFormatter {
  readonly #lengths: number[] = []
  readonly #textParts = new Set<string>()

  protected override frame(choice: JsonObject): string {
    return super.frame(inVariant(choice, this.request))
  }

  protected formatStart(): string {
    return ""
  }

  protected formatChoiceChunk(chunk: ChoiceChunk): string {
    const { choice } = chunk
    const length = this.#lengths[choice] ?? 0
    if (chunk.type === "finish")
      return this.frame(writeChoice(choice, "", length, chunk.logprobs, chunk.finish))
    const key = `${choice} ${chunk.index}`
    if (chunk.type === "part-start" && (chunk.part.type === "text" || chunk.part.type === "refusal"))
      this.#textParts.add(key)
    if (chunk.type !== "part-delta" || !this.#textParts.has(key)) return ""
    this.#lengths[choice] = length + chunk.delta.length
    return this.frame(writeChoice(choice, chunk.delta, length + chunk.delta.length, chunk.logprobs))
  }
}

/** OpenAI's older Completions API. */
export class OpenAICompletionsAdapter extends BaseAdapter {
  readonly name = COMPLETIONS
  readonly routes: Route[] = ["/v1/completions", FIM_PATH].map(
    (path): Route => ({ method: "POST", path, action: "generate" }),
  )

  parseRequest = parseRequest
  createErrorResponse = errorResponse

  formatResponse(response: InternalResponse, request: InternalRequest): JsonObject {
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

  createStreamFormatter(request: InternalRequest): StreamFormatter {
    return new CompletionStreamFormatter(request, head(request))
  }
}
