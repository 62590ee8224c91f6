import type { Usage } from "../../adapters/internal/response.js"
import { BYTES_PER_TOKEN, estimateTokens } from "../../adapters/util/estimate-tokens.js"
import type { Store } from "../storage/store.js"
import { asCount, type UsageRow, withCost } from "../storage/usage.js"
import type { Listener, RequestRecord } from "./record.js"

/**
 * A request that was cut short has no count from its backend, which bills for the prompt all the same. Without an
 * estimate, hanging up would get round a key's limit. A request that the backend refused costs nothing.
 */
function estimateUsage({
  request,
  head,
  outputCharacters,
  outcome,
  estimatedUsage,
}: RequestRecord): Usage | undefined {
  if (outputCharacters === 0 && outcome?.status !== 499) return undefined
  if (!request || head.action !== "generate") return estimatedUsage
  return { inputTokens: estimateTokens(request), outputTokens: Math.ceil(outputCharacters / BYTES_PER_TOKEN) }
}

/** What a request has used, if anything. */
export function usageRowOf(record: RequestRecord): UsageRow | undefined {
  const usage = record.usage?.billed ?? record.usage ?? estimateUsage(record)
  if (!usage || !record.model) return undefined
  const row = {
    key: record.caller.name,
    model: record.model,
    requests: 1,
    input_tokens: asCount(usage.inputTokens),
    cached_tokens: asCount(usage.cacheReadTokens),
    cache_write_tokens: asCount(usage.cacheWriteTokens) || undefined,
    output_tokens: asCount(usage.outputTokens),
  }
  return record.price ? withCost(row, record.price) : row
}

/** What a request has cost in dollars, or `undefined` if it used nothing or its model's price is unknown. */
export function costOf(record: RequestRecord): number | undefined {
  return record.price && usageRowOf(record)?.cost_usd
}

export function usageRecorder(store: Store): Listener {
  return (event, record) => {
    // A client can hang up while its reservation is being made, and then that comes after the end.
    const late = event.type === "reserved" && record.outcome
    if (!late && (event.type !== "end" || event.relayed)) return
    const row = late ? undefined : usageRowOf(record)
    // A store that cannot write reports that itself, and the reply must not fail because of it.
    if (row || record.reserved) store.settle(record.head.id, row).catch(() => {})
  }
}
