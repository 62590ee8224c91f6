// The package's entry. Everything here is a promise to users, and it runs wherever `fetch` does.

import type { Hono } from "hono"
import type { BaseAdapter } from "../adapters/base.js"
import { parseConfig } from "./config/config.js"
import { configError } from "./config/errors.js"
import { Router } from "./gateway/routing/router.js"
import { createHttpApp } from "./http/app.js"
import { fetchTransport } from "./providers/fetch-transport.js"
import { MemoryStore } from "./storage/memory-store.js"
import { retentionOf } from "./storage/retention.js"
import { type LogEntry, requestLog } from "./telemetry/log.js"
import { Traces } from "./telemetry/traces/listener.js"

export * from "../adapters/index.js"
export type { LogEntry }

export interface AppOptions {
  /** The text of a `dragoman.toml` that names providers and no local model. */
  config: string
  /** Where its `*_env` names and OpenTelemetry's variables are looked up, such as `process.env`. */
  env?: Record<string, string | undefined>
  /** More protocols to serve. Their routes are asked before the built-in ones. */
  adapters?: readonly BaseAdapter[]
  /** Called once for each request. */
  log?(entry: LogEntry): void
}

/** Every protocol's routes, as a Hono app to serve or to mount. Stored responses and usage are held in memory. */
export function createApp({ config: text, env = {}, adapters, log }: AppOptions): Hono {
  const config = parseConfig(text, "config", env)
  if (config.storage)
    throw configError(
      "config",
      "storage",
      "a database needs `dragoman serve`; this app keeps its state in memory",
    )
  const traces = Traces.from(env, { notify: console.warn })
  return createHttpApp({
    config,
    adapters,
    router: new Router(config, fetchTransport, new Map()),
    store: new MemoryStore(retentionOf(config.server)),
    listeners: [requestLog(log), ...(traces ? [traces.listen] : [])],
  })
}
