import type { GenerateContentResponseUsageMetadata } from "@google/genai"
import { extraOf, withExtra } from "../internal/extra.js"
import type { Usage } from "../internal/response.js"
import type { Loose } from "../util/vendor-types.js"
import { GEMINI } from "./protocol.js"
import type { ReplyUsage } from "./types.js"

// Gemini counts thought tokens separately from the answer, and hosted tools' input separately from the
// prompt.

export function readUsage(wire: Loose<GenerateContentResponseUsageMetadata>): Usage | undefined {
  if ((wire.promptTokenCount ?? wire.totalTokenCount) == null) return undefined
  const outputTokens = (wire.candidatesTokenCount ?? 0) + (wire.thoughtsTokenCount ?? 0)
  // Files given by URL are counted only in the total.
  const inputTokens = Math.max(
    (wire.promptTokenCount ?? 0) + (wire.toolUsePromptTokenCount ?? 0),
    (wire.totalTokenCount ?? 0) - outputTokens,
  )
  return {
    inputTokens,
    outputTokens,
    cacheReadTokens: wire.cachedContentTokenCount ?? undefined,
    reasoningTokens: wire.thoughtsTokenCount ?? undefined,
    extra: extraOf(GEMINI, {}, { said: { ...wire } }),
  }
}

export function writeUsage(usage: Usage | undefined): ReplyUsage | undefined {
  if (!usage) return undefined
  const { inputTokens, outputTokens, cacheReadTokens, reasoningTokens } = usage
  const thoughts = reasoningTokens && Math.min(reasoningTokens, outputTokens)
  const wire: ReplyUsage = {
    promptTokenCount: inputTokens,
    candidatesTokenCount: outputTokens - (thoughts ?? 0),
    thoughtsTokenCount: thoughts,
    cachedContentTokenCount: cacheReadTokens,
    totalTokenCount: inputTokens + outputTokens,
  }
  return withExtra<ReplyUsage>(GEMINI, wire, usage.extra)
}
