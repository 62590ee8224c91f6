import type { FinishReason } from "../../internal/response.js"

export const FINISH_NAMES = {
  stop: "stop",
  length: "length",
  "tool-calls": "tool_calls",
  "content-filter": "content_filter",
} as const satisfies Record<FinishReason, string>

/**
 * Any other reason is a normal stop. "tool_calls" is not here because `ChoiceWriter` decides that from the
 * parts.
 */
export const FINISH_REASONS: Record<string, FinishReason> = {
  length: "length",
  max_tokens: "length",
  model_length: "length",
  model_context_window_exceeded: "length",
  content_filter: "content-filter",
  sensitive: "content-filter",
  refusal: "content-filter",
}

/** Finish reasons by which a provider says that it failed. */
export const FAILED_FINISHES = new Set(["error", "abort", "insufficient_system_resource", "network_error"])
