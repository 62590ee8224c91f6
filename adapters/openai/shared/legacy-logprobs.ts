import type { CompletionChoice } from "openai/resources/completions"
import type { TokenLogprob, TokenProbability } from "../../internal/response.js"

/** The completions API's parallel lists, which a few chat providers use as well. */
export type LegacyLogprobs = {
  tokens?: string[] | null
  token_logprobs?: (number | null)[] | null
  top_logprobs?: (Record<string, number> | TokenProbability[] | null)[] | null
}

export function readLegacyLogprobs(wire: LegacyLogprobs | null | undefined): TokenLogprob[] | undefined {
  return wire?.tokens?.map((token, at) => {
    const top = wire.top_logprobs?.[at] ?? []
    return {
      token,
      logprob: wire.token_logprobs?.[at] ?? 0,
      top: Array.isArray(top) ? top : Object.entries(top).map(([token, logprob]) => ({ token, logprob })),
    }
  })
}

/** `offset` is where in the text the first of these tokens starts. */
export function writeLegacyLogprobs(
  tokens: readonly TokenLogprob[] | undefined,
  offset: number,
): CompletionChoice.Logprobs | null {
  if (!tokens) return null
  let next = offset
  return {
    tokens: tokens.map(({ token }) => token),
    token_logprobs: tokens.map(({ logprob }) => logprob),
    top_logprobs: tokens.map(({ top }) =>
      Object.fromEntries(top.map(({ token, logprob }) => [token, logprob])),
    ),
    text_offset: tokens.map(({ token }) => {
      next += token.length
      return next - token.length
    }),
  }
}
