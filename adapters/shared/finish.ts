import { ProxyError } from "../internal/errors.js"
import type { FinishReason } from "../internal/response.js"
import type { ChoiceWriter } from "../stream/choice-writer.js"
import { lookup } from "../util/json.js"

/**
 * Servers borrow each other's words for an end, whatever protocol they speak. A call is a `stop` here, because
 * `ChoiceWriter` decides on `tool-calls` from the parts.
 */
const WORDS: Record<Exclude<FinishReason, "tool-calls">, string[]> = {
  stop: [
    ...["stop", "end_turn", "stop_sequence", "eos", "eos_token", "end", "complete", "completed", "normal"],
    ...["tool_calls", "tool_call", "tool_use", "function_call"],
  ],
  length: ["length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"],
  "content-filter": ["content_filter", "content_filtered", "guardrail_intervened", "refusal", "sensitive"],
}

const REASONS = Object.fromEntries(
  Object.entries(WORDS).flatMap(([reason, words]) => words.map((word) => [word, reason as FinishReason])),
)

/** `undefined` for a word that we do not know. */
export function knownReason(word: string): FinishReason | undefined {
  return lookup(REASONS, word.toLowerCase())
}

export function unfinishedError(word: string): ProxyError {
  return new ProxyError("upstream", `The provider gave up on the answer (${word})`)
}

/** Throws for a word that we do not know, since such an end may be a failure. */
export function readReason(word: string): FinishReason {
  const reason = knownReason(word)
  if (!reason) throw unfinishedError(word)
  return reason
}

/** A `paused` answer is sound as far as it goes. A `failed` one is to be discarded. */
export type AbnormalEnd = "paused" | "failed" | "unknown"

/**
 * Whether a client can be given an abnormal end, in place of an error. The provider's own clients get its word, and
 * others a `length`. Only a client that knows the word can be trusted not to run the reply's calls.
 */
export function canDeliver(
  end: AbnormalEnd,
  protocol: string,
  { client, hasCall }: Pick<ChoiceWriter, "client" | "hasCall">,
): boolean {
  if (client === protocol) return end !== "unknown" || !hasCall
  return end === "paused" && !hasCall
}
