import type { Context } from "hono"
import { routePath } from "hono/route"
import type { BaseAdapter } from "../../adapters/base.js"
import { Losses } from "../../adapters/internal/losses.js"
import type { Route } from "../../adapters/routes.js"
import { randomId } from "../../adapters/util/ids.js"
import { type Listener, startRecord } from "../telemetry/record.js"
import { hangUp, type IncomingRequest } from "./incoming-request.js"
import type { AppOptions } from "./options.js"

/** Gives a request its id, its stream of events and its abort signal. */
export function openRequest(
  c: Context,
  adapter: BaseAdapter,
  action: Route["action"] | undefined,
  options: AppOptions,
): IncomingRequest {
  const { req, env } = c
  const { raw, method, path } = req
  const traceparent = req.header("traceparent")
  const { active, traced, listeners = [] } = options
  const relayed = options.relayed?.(env)
  const abort = new AbortController()
  active?.add(abort)
  const onEnd: Listener = ({ type }) => type === "end" && active?.delete(abort)
  const { record, emit } = startRecord(
    {
      id: relayed?.id ?? randomId("req_"),
      method,
      path,
      protocol: adapter.name,
      action,
      route: routePath(c),
      traceContext: traceparent ? { traceparent, tracestate: req.header("tracestate") } : undefined,
      url: traced ? raw.url : undefined,
      userAgent: traced ? req.header("user-agent") : undefined,
      losses: new Losses(),
    },
    relayed ? [...listeners, onEnd, relayed.listen] : [...listeners, onEnd],
  )
  const incoming = { raw, env, adapter, record, emit, abort, relayed }
  if (raw.signal.aborted) hangUp(incoming)
  raw.signal.addEventListener("abort", () => hangUp(incoming))
  return incoming
}
