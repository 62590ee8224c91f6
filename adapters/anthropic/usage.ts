import type { Usage as AnthropicUsage } from "@anthropic-ai/sdk/resources/messages"
import { extraOf, withExtra } from "../internal/extra.js"
import type { Usage } from "../internal/response.js"
import type { JsonObject } from "../util/json.js"
import type { Loose } from "../util/vendor-types.js"
import { ANTHROPIC } from "./protocol.js"
import type { ReplyUsage } from "./types.js"

export type WireUsage = Loose<AnthropicUsage>

// Anthropic's `input_tokens` leaves out what was read from the cache or written to it.

export function readUsage(wire: WireUsage): Usage {
  const { input_tokens, output_tokens, cache_read_input_tokens, cache_creation_input_tokens, ...fields } =
    wire
  return {
    inputTokens: (input_tokens ?? 0) + (cache_read_input_tokens ?? 0) + (cache_creation_input_tokens ?? 0),
    outputTokens: output_tokens ?? 0,
    cacheReadTokens: cache_read_input_tokens ?? undefined,
    cacheWriteTokens: cache_creation_input_tokens ?? undefined,
    reasoningTokens: wire.output_tokens_details?.thinking_tokens ?? undefined,
    billed: sumIterations((wire as JsonObject).iterations),
    extra: extraOf(ANTHROPIC, fields),
  }
}

/** The counts at the top cover only the message itself. `iterations` also lists compaction and an advisor's turns. */
function sumIterations(iterations: unknown): Usage | undefined {
  if (!Array.isArray(iterations) || iterations.length < 2) return undefined
  const sum = (field: keyof WireUsage): number =>
    iterations.reduce((total, iteration) => total + (Number(iteration?.[field]) || 0), 0)
  return readUsage({
    input_tokens: sum("input_tokens"),
    output_tokens: sum("output_tokens"),
    cache_read_input_tokens: sum("cache_read_input_tokens"),
    cache_creation_input_tokens: sum("cache_creation_input_tokens"),
  })
}

export function writeUsage(usage: Usage = { inputTokens: 0, outputTokens: 0 }): ReplyUsage {
  const { inputTokens, outputTokens, reasoningTokens } = usage
  // Clients add these up, and some providers report more cached tokens than the prompt has.
  const cacheReadTokens = usage.cacheReadTokens && Math.min(usage.cacheReadTokens, inputTokens)
  const cacheWriteTokens =
    usage.cacheWriteTokens && Math.min(usage.cacheWriteTokens, inputTokens - (cacheReadTokens ?? 0))
  const wire: ReplyUsage = {
    input_tokens: inputTokens - (cacheReadTokens ?? 0) - (cacheWriteTokens ?? 0),
    output_tokens: outputTokens,
    cache_read_input_tokens: cacheReadTokens ?? null,
    cache_creation_input_tokens: cacheWriteTokens ?? null,
    output_tokens_details: reasoningTokens === undefined ? undefined : { thinking_tokens: reasoningTokens },
  }
  return withExtra(ANTHROPIC, wire, usage.extra)
}
