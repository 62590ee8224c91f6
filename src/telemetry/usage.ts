import type { Usage } from "../../adapters/internal/response.js"
import { BYTES_PER_TOKEN, estimateTokens } from "../../adapters/util/estimate-tokens.js"
import type { Price } from "../price.js"
import type { Amount } from "../storage/reservations.js"
import type { Store } from "../storage/store.js"
import { addRow, asCount, type UsageRow, withCost } from "../storage/usage.js"
import type { Round } from "./events.js"
import type { Listener, RequestRecord } from "./record.js"

/** What a backend charges for one call. */
interface Bill {
  usage: Usage
  price?: Price
}

export function estimatedUsage({ request, outputCharacters }: Round): Usage {
  return { inputTokens: estimateTokens(request), outputTokens: Math.ceil(outputCharacters / BYTES_PER_TOKEN) }
}

/**
 * A round that was cut short has no count from its backend, which bills for the prompt all the same. Without an
 * estimate, hanging up would get round a key's limit. A round that the backend refused costs nothing.
 */
function billsOfRounds(rounds: readonly Round[], hungUp: boolean): Bill[] {
  return rounds
    .filter(
      ({ usage, outputCharacters }, at) =>
        usage || outputCharacters > 0 || (hungUp && at === rounds.length - 1),
    )
    .map((round) => ({
      usage: round.usage?.billed ?? round.usage ?? estimatedUsage(round),
      price: round.price,
    }))
}

function billsOf(record: RequestRecord): Bill[] {
  const { request, price, usage, outputCharacters, rounds = [] } = record
  const hungUp = record.outcome?.status === 499
  if (request && record.head.action === "generate")
    return billsOfRounds(
      record.inRounds ? rounds : [...rounds, { request, price, usage, outputCharacters }],
      hungUp,
    )
  const counted = usage ?? (hungUp ? record.estimatedUsage : undefined)
  return counted ? [{ usage: counted, price }] : []
}

/** One request's row. Each bill is priced by itself, since a long prompt may have dearer rates than two short ones. */
function rowOf(bills: readonly Bill[], key: string, model: string): UsageRow | undefined {
  const allPriced = bills.every(({ price }) => price)
  const [sum, ...later] = bills.map(({ usage, price }) => {
    const row = {
      key,
      model,
      requests: 1,
      input_tokens: asCount(usage.inputTokens),
      cached_tokens: asCount(usage.cacheReadTokens),
      cache_write_tokens: asCount(usage.cacheWriteTokens) || undefined,
      output_tokens: asCount(usage.outputTokens),
    }
    return price && allPriced ? withCost(row, price) : row
  })
  if (sum) for (const row of later) addRow(sum, { ...row, requests: 0 })
  return sum
}

/** What a request has used, if anything. */
export function usageRowOf(record: RequestRecord): UsageRow | undefined {
  return record.model ? rowOf(billsOf(record), record.caller.name, record.model) : undefined
}

/** What rounds that have ended count towards a key's limits. */
export function amountOf(rounds: readonly Round[]): Amount {
  const row = rowOf(billsOfRounds(rounds, false), "", "")
  return { tokens: row ? row.input_tokens + row.output_tokens : 0, dollars: row?.cost_usd ?? 0 }
}

/** What a request has cost in dollars, or `undefined` if it used nothing or its model's price is unknown. */
export function costOf(record: RequestRecord): number | undefined {
  return record.price && usageRowOf(record)?.cost_usd
}

export function usageRecorder(store: Store): Listener {
  return (event, record) => {
    // A client can hang up while its reservation is being made, and then that comes after the end.
    const late = event.type === "reserved" && record.outcome
    if (!late && event.type !== "end") return
    const row = late ? undefined : usageRowOf(record)
    // A store that cannot write reports that itself, and the reply must not fail because of it.
    if (row || record.reserved) store.settle(record.head.id, row).catch(() => {})
  }
}
