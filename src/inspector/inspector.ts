import { ProxyError } from "../../adapters/internal/errors.js"
import type { Config } from "../config/config.js"
import type { Router } from "../gateway/routing/router.js"
import type { Page } from "../http/options.js"
import type { Listener, RequestRecord } from "../telemetry/record.js"
import { redact } from "../util/redact.js"
import type { ModelView, Overview, RequestDetail } from "./api.js"
import { reportCache } from "./cache-report.js"
import { Trace } from "./trace.js"

const REQUESTS_KEPT = 100
const CHARACTERS_KEPT = 16_000_000
const SHOWN: (string | undefined)[] = ["generate", "embed", "rerank"]
const OWN_PATHS = /^\/($|inspector\/)/
const PRIVATE = {
  "cache-control": "no-store",
  "x-content-type-options": "nosniff",
  "content-security-policy": "frame-ancestors 'none'",
}

async function viewModels(
  { models }: Config,
  { directory, defaultModel = "" }: Router,
): Promise<ModelView[]> {
  const views = [...directory.models].map(async ([name, { backend, fallbacks = [] }]): Promise<ModelView> => {
    const model = models.get(name)
    const pool = (model && "provider" in model && directory.providers.get(model.provider)?.endpoints) || []
    return {
      name,
      backend: backend.name,
      isDefault: directory.find(defaultModel, true)?.model === name,
      contextSize: (await backend.describe(false)).contextSize,
      fallbacks: fallbacks.map((target) => target.model),
      local: await backend.status?.(),
      members:
        pool.length > 1
          ? { up: pool.filter(({ health }) => !health.ejected).length, all: pool.length }
          : undefined,
    }
  })
  return Promise.all(views)
}

/** Keeps the latest requests, in memory only, and serves the page that shows them. */
export class Inspector {
  /** The oldest first. */
  readonly #traces = new Map<string, Trace>()
  #size = 0
  readonly #secrets = new Set<string>()

  constructor(private readonly html: () => Promise<string>) {}

  readonly listen: Listener = (event, record) => {
    const { id, action } = record.head
    if (event.type === "start" && SHOWN.includes(action)) this.#add(record)
    if (event.type === "trace") this.#traces.get(id)?.onTrace(event)
    if (event.type === "end") this.#close(record)
    if (event.type !== "chunks") return
    const trace = this.#traces.get(id)
    for (const chunk of event.chunks) trace?.onChunk(chunk)
  }

  clear(): void {
    this.#traces.clear()
    this.#size = 0
  }

  pages(config: Config, router: Router): Page[] {
    for (const { secret } of config.keys) this.#secrets.add(secret)
    for (const { apiKey = "" } of config.providers.values()) this.#secrets.add(apiKey)
    // The page holds no data, so it can be the body of a refusal too, and ask for the key.
    const page = async (status: number): Promise<Response> =>
      new Response(await this.html(), {
        status,
        headers: { ...PRIVATE, "content-type": "text/html; charset=utf-8" },
      })
    const overview = async (): Promise<Overview> => ({
      needsKey: config.keys.length > 0,
      models: await viewModels(config, router),
      providers: [...config.providers.keys()],
      passThrough: config.passThrough,
      requests: [...this.#traces.values()].map(({ row }) => row).reverse(),
    })
    return [
      { path: "/", reply: () => page(200), locked: page },
      { path: "/inspector/overview", reply: async () => this.#json(await overview()) },
      { path: "/inspector/requests/:name", reply: ({ param }) => this.#json(this.#detail(param)) },
    ]
  }

  #close(record: RequestRecord): void {
    const { id, action, path } = record.head
    // A request to any other route is kept only if it failed. The page's own requests never are.
    if (!SHOWN.includes(action) && record.outcome?.error && !OWN_PATHS.test(path)) this.#add(record)
    const trace = this.#traces.get(id)
    trace?.close(record)
    this.#size += trace?.size ?? 0
    while (this.#size > CHARACTERS_KEPT) this.#dropOldest()
  }

  #add(record: RequestRecord): void {
    this.#traces.set(record.head.id, new Trace(record))
    if (this.#traces.size > REQUESTS_KEPT) this.#dropOldest()
  }

  #dropOldest(): void {
    const [id = ""] = this.#traces.keys()
    this.#size -= this.#traces.get(id)?.size ?? 0
    this.#traces.delete(id)
  }

  #detail(id: string): RequestDetail {
    const trace = this.#traces.get(id)
    if (!trace) throw new ProxyError("not-found", "That request is no longer kept.")
    const all = [...this.#traces.values()]
    return { ...trace.detail(), cache: reportCache(trace, all.slice(0, all.indexOf(trace)).reverse()) }
  }

  /** Keys travel in headers, which are not kept. But an agent may well read one from a file into its prompt. */
  #json(body: object): Response {
    const clientKeys = [...this.#traces.values()].map(({ clientKey = "" }) => clientKey)
    const secrets = [...new Set([...this.#secrets, ...clientKeys])]
    const text = JSON.stringify(body, (_, value: unknown) =>
      typeof value === "string" ? redact(value, secrets) : value,
    )
    return new Response(text, { headers: { ...PRIVATE, "content-type": "application/json" } })
  }
}
