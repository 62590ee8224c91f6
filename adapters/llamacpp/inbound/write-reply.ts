import type { FormatResponse } from "../../base.js"
import { joinText } from "../../internal/parts.js"
import type { Finish, TokenLogprob, Usage } from "../../internal/response.js"
import { writeTimings } from "../../openai/shared/timings.js"
import { writeLogprobs } from "../../shared/logprobs.js"
import type { Answer, TextDelta } from "../types.js"

export function writeDelta(index: number, content: string, logprobs: TokenLogprob[] | undefined): TextDelta {
  return { index, content, stop: false, completion_probabilities: logprobs && writeLogprobs(logprobs) }
}

export function writeAnswer(
  text: TextDelta,
  { reason, stopSequence }: Finish,
  usage: Usage | undefined,
  model: string | undefined,
): Answer {
  const { inputTokens = 0, outputTokens = 0, cacheReadTokens = 0 } = usage ?? {}
  return {
    ...text,
    stop: true,
    model,
    stop_type:
      reason === "length" || reason === "content-filter"
        ? "limit"
        : stopSequence === undefined
          ? "eos"
          : "word",
    stopping_word: stopSequence ?? "",
    truncated: false,
    tokens_evaluated: inputTokens,
    tokens_predicted: outputTokens,
    tokens_cached: cacheReadTokens,
    timings: writeTimings(usage),
  }
}

/** Cuts a completion where its indentation leaves the cursor's code block, as `n_indent` asks. */
function withinBlock(text: string, leastIndent = 0): string {
  const lines = text.split("\n")
  const outside = lines.findIndex((line, at) => at > 0 && /\S/.test(line.slice(0, leastIndent)))
  return outside < 0 ? text : lines.slice(0, outside).join("\n")
}

/** One answer is written as an object, and several as a list. */
export const writeReply: FormatResponse<Answer | Answer[]> = ({ choices, usage }, { model, delivery }) => {
  const answers = choices.map(({ parts, finish, logprobs }, index) => {
    const text = withinBlock(joinText(parts, ""), delivery.leastIndent)
    return writeAnswer(writeDelta(index, text, logprobs), finish, usage, model)
  })
  return answers.length === 1 && answers[0] ? answers[0] : answers
}
