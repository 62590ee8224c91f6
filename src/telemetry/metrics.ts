import { Counter, exponentialBuckets, Gauge, Histogram, Registry } from "prom-client"
import type { Usage } from "../../adapters/internal/response.js"
import { asCount, type UsageRow } from "../storage/usage.js"
import type { FailedAttempt } from "./events.js"

/** What the metrics need of a request that has ended. */
export interface Sample {
  key: string
  status: number
  operation?: string
  provider?: string
  model: string
  failure?: string
  ms: number
  firstTokenMs?: number
  streamed?: boolean
  usage?: Usage
  /** What was charged to the key, which is an estimate for a request that was cut short. */
  spent?: UsageRow
  failedAttempts: FailedAttempt[]
}

/** The state of the backends, which is read each time that the metrics are. */
export interface BackendGauges {
  queues(): Promise<{ model: string; queued: number }[]>
  /** `member` counts from 1. */
  poolMembers(): { provider: string; member: number; up: boolean }[]
}

/** Clients choose the names that go to a provider, and every name would be a series of its own. */
const MODEL_LABELS = 200
const LABELS = ["gen_ai_operation_name", "gen_ai_provider_name", "gen_ai_request_model"]
/** From 10 ms to 22 minutes. */
const SECONDS = exponentialBuckets(0.01, 2, 18)

/** Prometheus series, under the names of OpenTelemetry's gen_ai conventions where those have one. */
export class Metrics {
  readonly #registry = new Registry()
  readonly #models = new Set<string>()
  readonly #duration = this.#histogram(
    "gen_ai_server_request_duration_seconds",
    "Time to the last byte",
    SECONDS,
    "error_type",
  )
  readonly #firstToken = this.#histogram(
    "gen_ai_server_time_to_first_token_seconds",
    "Time to the first token",
    SECONDS,
  )
  readonly #perToken = this.#histogram(
    "gen_ai_server_time_per_output_token_seconds",
    "Time for each streamed token after the first",
    exponentialBuckets(0.00125, 2, 12),
  )
  readonly #tokens = this.#histogram(
    "gen_ai_client_token_usage",
    "Tokens of one request, as its backend counted them",
    exponentialBuckets(1, 4, 14),
    "gen_ai_token_type",
  )
  readonly #requests = this.#counter(
    "dragoman_requests_total",
    "Requests, by key and status",
    "key",
    "status",
  )
  readonly #cached = this.#counter(
    "dragoman_cached_tokens_total",
    "Input tokens that came from a cache",
    "model",
  )
  readonly #cost = this.#counter("dragoman_cost_usd_total", "Dollars spent at known prices", "key", "model")
  readonly #unpriced = this.#counter(
    "dragoman_unpriced_requests_total",
    "Requests whose cost is unknown",
    "key",
    "model",
  )
  /** No counter, because writing to a cache costs extra and so lowers it. */
  readonly #saved = new Gauge({
    name: "dragoman_cache_saved_usd",
    help: "Dollars that providers' caches have saved",
    labelNames: ["model"],
    registers: [this.#registry],
  })
  readonly #failedAttempts = this.#counter(
    "dragoman_failed_attempts_total",
    "Failed tries after which a request went on",
    "provider",
    "error_type",
    "next",
  )

  constructor(active: () => number, backends: BackendGauges) {
    const gauge = (
      name: string,
      help: string,
      labelNames: string[],
      read: (gauge: Gauge) => unknown,
    ): Gauge =>
      new Gauge({
        name,
        help,
        labelNames,
        registers: [this.#registry],
        async collect() {
          this.reset()
          await read(this)
        },
      })
    gauge("dragoman_active_requests", "Requests in progress", [], (own) => own.set(active()))
    gauge("dragoman_queued_requests", "Requests that wait for a local model", ["model"], async (own) => {
      for (const { model, queued } of await backends.queues()) own.set({ model }, queued)
    })
    gauge("dragoman_pool_member_up", "0 while a pool's member is ejected", ["provider", "member"], (own) => {
      for (const { provider, member, up } of backends.poolMembers()) own.set({ provider, member }, Number(up))
    })
    gauge("process_resident_memory_bytes", "The server's memory, without its models'", [], (own) =>
      own.set(process.memoryUsage.rss()),
    )
  }

  count(sample: Sample): void {
    const { key, status, operation, provider, failure, ms, firstTokenMs, usage } = sample
    this.#requests.inc({ key, status })
    if (!provider || !operation) return
    const model = this.#label(sample.model)
    if (sample.spent) this.#countCost(sample.spent, model)
    for (const { backendId, error, next } of sample.failedAttempts)
      this.#failedAttempts.inc({ provider: backendId.owner, error_type: error.kind, next: next.action })
    const labels = {
      gen_ai_operation_name: operation,
      gen_ai_provider_name: provider,
      gen_ai_request_model: model,
    }
    this.#duration.observe(failure ? { ...labels, error_type: failure } : labels, ms / 1000)
    if (failure) return
    if (firstTokenMs !== undefined) this.#firstToken.observe(labels, firstTokenMs / 1000)
    if (!usage) return
    const [input = 0, output = 0, cached = 0] = [
      usage.inputTokens,
      usage.outputTokens,
      usage.cacheReadTokens,
    ].map(asCount)
    this.#tokens.observe({ ...labels, gen_ai_token_type: "input" }, input)
    this.#tokens.observe({ ...labels, gen_ai_token_type: "output" }, output)
    this.#cached.inc({ model }, cached)
    if (firstTokenMs !== undefined && output > 1 && sample.streamed)
      this.#perToken.observe(labels, (ms - firstTokenMs) / 1000 / (output - 1))
  }

  async page(): Promise<Response> {
    return new Response(await this.#registry.metrics(), {
      headers: { "content-type": this.#registry.contentType },
    })
  }

  #countCost({ key, cost_usd, saved_usd }: UsageRow, model: string): void {
    if (cost_usd === undefined) this.#unpriced.inc({ key, model })
    else this.#cost.inc({ key, model }, cost_usd)
    if (saved_usd) this.#saved.inc({ model }, saved_usd)
  }

  #label(model: string): string {
    if (this.#models.size < MODEL_LABELS) this.#models.add(model)
    return this.#models.has(model) ? model : "other"
  }

  #histogram(name: string, help: string, buckets: number[], ...more: string[]): Histogram {
    return new Histogram({
      name,
      help,
      buckets,
      labelNames: [...LABELS, ...more],
      registers: [this.#registry],
    })
  }

  #counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this.#registry] })
  }
}
