import type { CacheReport } from "../api.js"

export const withCommas = (tokens: number): string => tokens.toLocaleString("en")

/** Leaves a margin at each end: any two prompts share a few template tokens, and the last token is always computed. */
export function outcomeOf(reused: number, prompt: number): CacheReport["outcome"] {
  if (reused <= prompt * 0.1) return "miss"
  return reused >= prompt * 0.9 ? "hit" : "partial"
}
