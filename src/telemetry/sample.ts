import { operationOf } from "./operation.js"
import type { RequestRecord } from "./record.js"
import { usageRowOf } from "./usage.js"

export type Sample = ReturnType<typeof sampleOf>

/** What the metrics need of a request that has ended. It waits for its batch, so it holds no body. */
export function sampleOf(record: RequestRecord) {
  const { outcome: { status, ms, error } = { status: 0, ms: 0 }, request } = record
  return {
    key: record.caller.name,
    status,
    operation: operationOf(record),
    provider: record.backendId?.owner,
    model: record.model ?? "",
    failure: status === 499 ? "cancelled" : error?.kind,
    ms,
    firstTokenMs: record.firstTokenMs,
    streamed: request?.delivery.stream,
    usage: record.usage,
    /** What was charged to the key, which is an estimate for a request that was cut short. */
    spent: usageRowOf(record),
    failedAttempts: record.failedAttempts,
  }
}
