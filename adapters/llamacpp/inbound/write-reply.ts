import { joinText } from "../../internal/parts.js"
import type { InternalRequest } from "../../internal/request.js"
import type { Finish, InternalResponse, TokenLogprob, Usage } from "../../internal/response.js"
import { writeLogprobs } from "../../shared/logprobs.js"
import type { JsonObject } from "../../util/json.js"

export function piece(index: number, content: string, logprobs: TokenLogprob[] | undefined): JsonObject {
  return { index, content, stop: false, completion_probabilities: writeLogprobs(logprobs) }
}

export function closing(
  { reason, stopSequence }: Finish,
  usage: Usage | undefined,
  model: string | undefined,
): JsonObject {
  const { inputTokens = 0, outputTokens = 0, cacheReadTokens = 0, prefillMs = 0, decodeMs = 0 } = usage ?? {}
  const timing = (name: string, tokens: number, ms: number): JsonObject => ({
    [`${name}_n`]: tokens,
    [`${name}_ms`]: ms,
    [`${name}_per_second`]: ms > 0 ? (tokens * 1000) / ms : 0,
  })
  return {
    stop: true,
    model,
    stop_type: reason === "length" ? "limit" : stopSequence === undefined ? "eos" : "word",
    stopping_word: stopSequence ?? "",
    truncated: false,
    tokens_evaluated: inputTokens,
    tokens_predicted: outputTokens,
    tokens_cached: cacheReadTokens,
    timings: {
      cache_n: cacheReadTokens,
      ...timing("prompt", inputTokens - cacheReadTokens, prefillMs),
      ...timing("predicted", outputTokens, decodeMs),
    },
  }
}

/** Editors want a completion to end with the block that the cursor is in. */
function withinBlock(text: string, leastIndent = 0): string {
  const lines = text.split("\n")
  const outside = lines.findIndex((line, at) => at > 0 && /\S/.test(line.slice(0, leastIndent)))
  return outside < 0 ? text : lines.slice(0, outside).join("\n")
}

/** One answer is an object, and several are a list. */
export function formatResponse(
  { choices, usage }: InternalResponse,
  { model, delivery }: InternalRequest,
): JsonObject | JsonObject[] {
  const answers = choices.map(({ parts, finish, logprobs }, index) => ({
    ...piece(index, withinBlock(joinText(parts, ""), delivery.leastIndent), logprobs),
    ...closing(finish, usage, model),
  }))
  return answers.length === 1 && answers[0] ? answers[0] : answers
}
