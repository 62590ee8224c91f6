import { type Context, Hono } from "hono"
import { basePath } from "hono/route"
import type { BaseAdapter } from "../../adapters/base.js"
import { ProxyError, toProxyError } from "../../adapters/internal/errors.js"
import { adapters, bedrockAdapter, providerAdapters } from "../../adapters/registry.js"
import type { Route } from "../../adapters/routes.js"
import { isObject } from "../../adapters/util/json.js"
import type { WireRequest } from "../../adapters/wire.js"
import { createGateway } from "../gateway/gateway.js"
import { usageRecorder } from "../telemetry/usage.js"
import { isLoopback } from "../util/loopback.js"
import { addressesOf, DEPLOYMENT } from "./addresses.js"
import { dispatch } from "./dispatch.js"
import type { IncomingRequest } from "./incoming-request.js"
import { keyPages } from "./key-admin.js"
import { Keyring } from "./keyring.js"
import { openRequest } from "./open-request.js"
import { type AppOptions, type Page, routerOf } from "./options.js"
import { answerPreflight, checkHost, checkOrigin, hostOf, isPreflight, nameOfHost } from "./origin-policy.js"
import { readForm, readJson } from "./read-body.js"
import { errorReply, jsonReply } from "./reply.js"
import { rolesOf } from "./roles.js"
import { usagePage } from "./usage-page.js"

/** The Worker answers these routes itself, so the app behind a tunnel leaves them out. */
const WORKER_ACTIONS: Route["action"][] = ["stored", "describe", "socket"]

/** The protocol whose wording suits a request that no route took. */
export function likelyAdapter(
  path: string,
  header: (name: string) => string | null | undefined,
): BaseAdapter {
  if (header("anthropic-version") || path.startsWith("/v1/messages")) return providerAdapters.anthropic
  if (path.startsWith("/model/")) return bedrockAdapter
  if (path.startsWith("/api/")) return providerAdapters.ollama
  return /^\/v1(beta|alpha)/.test(path) ? providerAdapters.gemini : providerAdapters["openai-chat"]
}

/** The path and query, without the prefix under which someone may have mounted the app. */
function ownPath(c: Context): string {
  const { pathname, search } = new URL(c.req.url)
  return pathname.slice(basePath(c).replace(/\/$/, "").length) + search
}

export function createApp(given: AppOptions): Hono {
  const { config, store, relayed, pages = [] } = given
  const options = { ...given, listeners: [usageRecorder(store), ...(given.listeners ?? [])] }
  const gateway = createGateway(config, store)
  const requireKey = given.requireKey || config.keys.length > 0
  const keyring = new Keyring(config.keys, store.keys, requireKey)
  const app = new Hono()

  function checkHostAndOrigin(request: Request): Record<string, string> | undefined {
    const host = hostOf(request)
    checkHost(host, config, requireKey)
    return checkOrigin(request.headers.get("origin"), host, config)
  }

  function begin(c: Context, adapter?: BaseAdapter, action?: Route["action"]): IncomingRequest {
    return openRequest(c, adapter ?? likelyAdapter(c.req.path, (name) => c.req.header(name)), action, options)
  }

  /** Every route of a protocol goes through here, so that none can miss the guards or the log. */
  async function guarded(incoming: IncomingRequest, handle: () => Promise<Response>): Promise<Response> {
    const { raw, relayed, emit } = incoming
    try {
      if (!relayed) incoming.cors = checkHostAndOrigin(raw)
      emit({ type: "identified", caller: relayed?.caller ?? (await keyring.identify(raw)) })
      return await handle()
    } catch (error) {
      return errorReply(incoming, error)
    }
  }

  /** Of a form, only the model's name is returned. The rest stays with the request. */
  async function readBody(incoming: IncomingRequest): Promise<unknown> {
    const { raw, record, emit } = incoming
    if (record.head.action === "forward") incoming.form = await readForm(raw, config.limits)
    if (incoming.form) return { model: incoming.form.get("model") }
    return readJson(raw, config.limits, (text) => emit({ type: "body", text }))
  }

  /** Monitors and the inspector ask every few seconds, so these routes reach the log only when they refuse. */
  async function loggingOnlyErrors(
    c: Context,
    handle: () => Promise<Response>,
    page?: Page,
  ): Promise<Response> {
    try {
      return await handle()
    } catch (error) {
      const refusal = errorReply(begin(c), error)
      const askForKey = page?.locked && c.req.header("accept")?.includes("text/html")
      return (askForKey && (await page.locked?.(toProxyError(error).status))) || refusal
    }
  }

  /** No listed origin gets CORS here: being allowed to ask a model is not being allowed to read others' prompts. */
  async function showPage(page: Page, { req }: Context): Promise<Response> {
    checkHostAndOrigin(req.raw)
    const { admin, anonymous } = await keyring.identify(req.raw)
    if (!admin && !(anonymous && isLoopback(nameOfHost(hostOf(req.raw)))))
      throw new ProxyError("permission", "This needs a key that has admin = true.")
    // A browser sends its origin with every POST and DELETE, and a page needs no CORS to send one.
    if (page.method && req.raw.headers.has("origin"))
      throw new ProxyError("permission", "A web page may not use this route.")
    return page.reply({
      param: req.param("name") ?? "",
      query: new URL(req.url).searchParams,
      body: page.method && (await readJson(req.raw, config.limits, () => {})),
      signal: req.raw.signal,
    })
  }

  /** A load balancer sends a `Host` of its own, and the answer gives nothing away, so any is accepted. */
  async function answerProbe(c: Context, isWell: () => Promise<boolean>): Promise<Response> {
    const cors = checkOrigin(c.req.header("origin") ?? null, hostOf(c.req.raw), config)
    return (await isWell())
      ? c.json({ status: "ok" }, 200, cors)
      : c.json({ status: "database unavailable" }, 503, cors)
  }

  for (const { adapter, route, path, canonical } of addressesOf(given.adapters ?? [], adapters)) {
    if (relayed && WORKER_ACTIONS.includes(route.action)) continue
    app.on(route.method, path, (c, next) => {
      const { req } = c
      const header = (name: string): string | undefined => req.header(name)
      if (route.when && !route.when({ body: undefined, path: req.path, header })) return next()
      const incoming = begin(c, adapter, route.action)
      return guarded(incoming, async () => {
        const body = route.method === "POST" ? await readBody(incoming) : undefined
        const deployment = req.param(DEPLOYMENT)
        if (deployment && isObject(body)) body.model = deployment
        const wire: WireRequest = { body, path: canonical(ownPath(c)), header }
        return dispatch({ incoming, route, wire, param: req.param("name") ?? "" }, gateway, options)
      })
    })
  }

  if (!relayed) {
    app.get("/health", (c) => loggingOnlyErrors(c, () => answerProbe(c, async () => true)))
    app.get("/ready", (c) =>
      loggingOnlyErrors(c, () => answerProbe(c, async () => store.isReachable?.() ?? true)),
    )
    app.get("/roles", (c) => {
      const incoming = begin(c, undefined, "describe")
      return guarded(incoming, async () =>
        jsonReply(incoming, { ...rolesOf(config, await routerOf(options), incoming.record.caller) }),
      )
    })
    for (const page of [usagePage(store), ...keyPages(store, config, () => keyring.forget()), ...pages])
      app.on(page.method ?? "GET", page.path, (c) => loggingOnlyErrors(c, () => showPage(page, c), page))
    // A browser sends no key with its preflight.
    app.options("*", async (c, next) =>
      isPreflight(c.req.raw)
        ? loggingOnlyErrors(c, async () => answerPreflight(c.req.raw, checkHostAndOrigin(c.req.raw) ?? {}))
        : next(),
    )
  }

  app.notFound((c) =>
    guarded(begin(c), async () => {
      throw new ProxyError("not-found", `There is no route ${c.req.method} ${c.req.path}`)
    }),
  )
  return app
}
