import { Batch } from "./batch.js"
import type { BackendGauges, Metrics, Sample } from "./metrics.js"
import { operationOf } from "./operation.js"
import type { Listener, RequestRecord } from "./record.js"
import { usageRowOf } from "./usage.js"

function sampleOf(record: RequestRecord): Sample {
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
    spent: usageRowOf(record),
    failedAttempts: record.failedAttempts,
  }
}

/** Feeds the metrics. It loads their library only once there is something to count, which keeps start-up quick. */
export class MetricsListener {
  #active = 0
  #metrics?: Promise<Metrics>
  readonly #samples = new Batch<Sample>(async (samples) => {
    const metrics = await this.#load()
    for (const sample of samples) metrics.count(sample)
  })

  constructor(private readonly backends: BackendGauges) {}

  readonly listen: Listener = (event, record) => {
    if (event.type === "start") this.#active++
    if (event.type !== "end") return
    this.#active--
    this.#samples.add(sampleOf(record))
  }

  async page(): Promise<Response> {
    this.#samples.flush()
    return (await this.#load()).page()
  }

  #load(): Promise<Metrics> {
    this.#metrics ??= import("./metrics.js").then(
      ({ Metrics }) => new Metrics(() => this.#active, this.backends),
    )
    return this.#metrics
  }
}
