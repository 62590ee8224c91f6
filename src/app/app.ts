import { type Context, Hono } from "hono"
import type { BaseAdapter } from "../../adapters/base.js"
import { ProxyError } from "../../adapters/internal/errors.js"
import type { WireRequest } from "../../adapters/internal/wire.js"
import { adapters, providerAdapters } from "../../adapters/registry.js"
import type { Config } from "../config/config.js"
import type { Router } from "../router/router.js"
import { act } from "./actions.js"
import { Call, type CallRecord } from "./call.js"
import { checkSite, identifyCaller } from "./guard.js"
import { readJson } from "./read-body.js"
import type { Store } from "./store.js"

export interface AppOptions {
  router: Router
  store: Store
  config: Config
  log(record: CallRecord): void
}

/** The protocol whose wording suits a request that no route took. */
function likelyAdapter({ req }: Context): BaseAdapter {
  if (req.header("anthropic-version") || req.path.startsWith("/v1/messages"))
    return providerAdapters.anthropic
  if (req.path.startsWith("/api/")) return providerAdapters.ollama
  return /^\/v1(beta|alpha)/.test(req.path) ? providerAdapters.gemini : providerAdapters["openai-chat"]
}

export function createApp(options: AppOptions): Hono {
  const { config, store, log } = options
  const app = new Hono()

  /** Every route goes through here, so that none can miss the guards or the log. */
  async function guarded(
    { req }: Context,
    adapter: BaseAdapter,
    handle: (call: Call, url: URL) => Promise<Response>,
  ): Promise<Response> {
    const call = new Call(
      adapter,
      { method: req.method, path: req.path, signal: req.raw.signal },
      config.server,
      store,
      log,
    )
    try {
      const url = new URL(req.url)
      checkSite(req.raw, url, config)
      if (req.path !== "/health") call.caller = await identifyCaller(req.raw, url, config)
      return await handle(call, url)
    } catch (error) {
      return call.fail(error)
    }
  }

  app.get("/health", (c) => guarded(c, likelyAdapter(c), async () => c.json({ status: "ok" })))

  const routes = adapters.flatMap((adapter) => adapter.routes.map((route) => ({ adapter, route })))
  // A route with a condition must be asked before the one that takes its path unconditionally.
  for (const { adapter, route } of routes.sort((a, b) => Number(!a.route.when) - Number(!b.route.when))) {
    app.on(route.method, route.path, async (c, next) => {
      const wire: WireRequest = { body: undefined, path: c.req.path, header: (name) => c.req.header(name) }
      if (route.when && !route.when(wire)) return next()
      return guarded(c, adapter, async (call, url) => {
        const body = route.method === "POST" ? await readJson(c.req.raw) : undefined
        return act(
          route,
          { ...wire, body, path: url.pathname + url.search },
          c.req.param("name") ?? "",
          call,
          options.router,
        )
      })
    })
  }

  app.notFound((c) =>
    guarded(c, likelyAdapter(c), async () => {
      throw new ProxyError("not-found", `There is no route ${c.req.method} ${c.req.path}`)
    }),
  )
  return app
}
