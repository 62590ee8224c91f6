import type { PromptProgress } from "../internal/response.js"
import type { ReplyTimings } from "../openai/shared/types.js"
import type { WrittenLogprob } from "../shared/logprobs.js"

// What we write in llama-server's protocol. It has no SDK, so these types are our own.

/** Some of an answer's text. */
export type TextDelta = {
  index: number
  content: string
  stop: boolean
  completion_probabilities?: WrittenLogprob[]
  prompt_progress?: PromptProgress
}

/** A whole answer, or the last event of a streamed one. */
export type Answer = TextDelta & {
  model?: string
  stop_type: "limit" | "eos" | "word"
  stopping_word: string
  truncated: boolean
  tokens_evaluated: number
  tokens_predicted: number
  tokens_cached: number
  timings: ReplyTimings
}

export type ErrorBody = {
  error: { code: number; message: string; type: string; n_prompt_tokens?: number; n_ctx?: number }
}
