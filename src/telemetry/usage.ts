import type { Usage } from "../../adapters/internal/response.js"
import { BYTES_PER_TOKEN, estimateTokens } from "../../adapters/util/estimate-tokens.js"
import type { Store } from "../storage/store.js"
import { asCount, type UsageRow } from "../storage/usage.js"
import type { Listener, RequestRecord } from "./record.js"

/** A stream that was cut has no count from its backend. Without an estimate, hanging up would get round a key's limit. */
function estimateUsage({ request, outputCharacters }: RequestRecord): Usage | undefined {
  if (!request || outputCharacters === 0) return undefined
  return { inputTokens: estimateTokens(request), outputTokens: Math.ceil(outputCharacters / BYTES_PER_TOKEN) }
}

/** What a request has used, if anything. */
export function usageRowOf(record: RequestRecord): UsageRow | undefined {
  const usage = record.usage ?? estimateUsage(record)
  if (!usage || !record.model) return undefined
  return {
    key: record.caller.name,
    model: record.model,
    requests: 1,
    input_tokens: asCount(usage.inputTokens),
    cached_tokens: asCount(usage.cacheReadTokens),
    output_tokens: asCount(usage.outputTokens),
  }
}

export function usageRecorder(store: Store): Listener {
  return (event, record) => {
    const row = event.type === "end" && usageRowOf(record)
    // A store that cannot write reports that itself, and the reply must not fail because of it.
    if (row) store.spend(row).catch(() => {})
  }
}
