import type { TokenChance, TokenLogprob } from "../internal/response.js"
import type { JsonObject, Loose } from "../util/json.js"

// Chat, Responses and Ollama write a token's log probability alike.

type WireChance = Loose<{ token: string; logprob: number; bytes: number[] }>
export type WireLogprob = WireChance & { top_logprobs?: WireChance[] | null }

/** OpenAI's figure for a token that is too unlikely to have one. */
const IMPOSSIBLE = -9999

function readChance({ token, logprob, bytes }: WireChance): TokenChance {
  return {
    token: token ?? "",
    logprob: logprob ?? IMPOSSIBLE,
    bytes: Array.isArray(bytes) ? bytes : undefined,
  }
}

export function readLogprobs(wire: WireLogprob[] | null | undefined): TokenLogprob[] | undefined {
  return wire?.map((item) => ({ ...readChance(item), top: (item.top_logprobs ?? []).map(readChance) }))
}

function writeChance({ token, logprob, bytes }: TokenChance): JsonObject {
  return { token, logprob, bytes: bytes ?? [...new TextEncoder().encode(token)] }
}

export function writeLogprobs(tokens: readonly TokenLogprob[] | undefined): JsonObject[] | undefined {
  return tokens?.map((item) => ({ ...writeChance(item), top_logprobs: item.top.map(writeChance) }))
}
