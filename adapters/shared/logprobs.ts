import type { ResponseOutputText } from "openai/resources/responses/responses"
import type { TokenLogprob, TokenProbability } from "../internal/response.js"
import type { Loose } from "../util/vendor-types.js"

// Chat, Responses and Ollama write a token's log probability alike.

export type WrittenLogprob = ResponseOutputText.Logprob

type WireToken = Loose<{ token: string; logprob: number; bytes: number[] }>
export type WireLogprob = WireToken & { top_logprobs?: WireToken[] | null }

/** OpenAI's figure for a token that is too unlikely to have one. */
const IMPOSSIBLE = -9999

function readToken({ token, logprob, bytes }: WireToken): TokenProbability {
  return {
    token: token ?? "",
    logprob: logprob ?? IMPOSSIBLE,
    bytes: Array.isArray(bytes) ? bytes : undefined,
  }
}

export function readLogprobs(wire: WireLogprob[] | null | undefined): TokenLogprob[] | undefined {
  return wire?.map((item) => ({ ...readToken(item), top: (item.top_logprobs ?? []).map(readToken) }))
}

function writeToken({ token, logprob, bytes }: TokenProbability): ResponseOutputText.Logprob.TopLogprob {
  return { token, logprob, bytes: bytes ?? [...new TextEncoder().encode(token)] }
}

export function writeLogprobs(tokens: readonly TokenLogprob[]): WrittenLogprob[] {
  return tokens.map(
    (item): WrittenLogprob => ({ ...writeToken(item), top_logprobs: item.top.map(writeToken) }),
  )
}
