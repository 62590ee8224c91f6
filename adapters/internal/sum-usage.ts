import type { Usage } from "./response.js"

const COUNTS = [
  "inputTokens",
  "outputTokens",
  "cacheReadTokens",
  "cacheWriteTokens",
  "reasoningTokens",
  "draftTokens",
  "acceptedDraftTokens",
] as const

/** Adds up the token counts of several model calls. A count that none of them has stays unknown. */
export function sumUsage(usages: readonly Usage[]): Usage {
  const sum: Usage = { inputTokens: 0, outputTokens: 0 }
  for (const usage of usages)
    for (const count of COUNTS) if (usage[count] !== undefined) sum[count] = (sum[count] ?? 0) + usage[count]
  return sum
}
