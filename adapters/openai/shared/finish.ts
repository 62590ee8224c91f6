import type { FinishReason } from "../../internal/response.js"

export const FINISH_NAMES = {
  stop: "stop",
  length: "length",
  "tool-calls": "tool_calls",
  "content-filter": "content_filter",
} as const satisfies Record<FinishReason, string>
