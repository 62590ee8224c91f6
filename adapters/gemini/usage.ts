import type { GenerateContentResponseUsageMetadata } from "@google/genai"
import { extraOf } from "../internal/extra.js"
import type { Usage } from "../internal/response.js"
import { replay, spelling } from "../internal/spelling.js"
import { assignDefined } from "../util/copy-with.js"
import type { Loose } from "../util/vendor-types.js"
import { GEMINI } from "./protocol.js"
import type { ReplyUsage } from "./types.js"

// Gemini counts thought tokens separately from the answer, and hosted tools' input separately from the
// prompt.

function countsOf({ inputTokens, outputTokens, cacheReadTokens, reasoningTokens }: Usage): unknown[] {
  return [inputTokens, outputTokens, cacheReadTokens, reasoningTokens]
}

export function readUsage(wire: Loose<GenerateContentResponseUsageMetadata>): Usage | undefined {
  if ((wire.promptTokenCount ?? wire.totalTokenCount) == null) return undefined
  const outputTokens = (wire.candidatesTokenCount ?? 0) + (wire.thoughtsTokenCount ?? 0)
  // Files given by URL are counted only in the total.
  const inputTokens = Math.max(
    (wire.promptTokenCount ?? 0) + (wire.toolUsePromptTokenCount ?? 0),
    (wire.totalTokenCount ?? 0) - outputTokens,
  )
  const usage = {
    inputTokens,
    outputTokens,
    cacheReadTokens: wire.cachedContentTokenCount ?? undefined,
    reasoningTokens: wire.thoughtsTokenCount ?? undefined,
  }
  return {
    ...usage,
    extra: extraOf(GEMINI, {}, { spellings: { usage: spelling({ ...wire }, countsOf(usage)) } }),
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
  return assignDefined(wire, replay(GEMINI, usage.extra, "usage", countsOf(usage)))
}
