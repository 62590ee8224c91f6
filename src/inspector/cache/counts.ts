import type { CacheReport } from "../api.js"

export const count = (tokens: number): string => tokens.toLocaleString("en")

/** Any two prompts share their template's first few tokens, and a prompt's last token is always computed. */
export function outcomeOf(reused: number, prompt: number): CacheReport["outcome"] {
  if (reused <= prompt * 0.1) return "miss"
  return reused >= prompt * 0.9 ? "hit" : "partial"
}
