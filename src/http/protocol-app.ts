import { type Context, type Handler, Hono } from "hono"
import { basePath, routePath } from "hono/route"
import type { BaseAdapter } from "../../adapters/base.js"
import { ProxyError } from "../../adapters/internal/errors.js"
import { providerAdapters } from "../../adapters/registry.js"
import type { Route } from "../../adapters/routes.js"
import { isObject } from "../../adapters/util/json.js"
import type { WireRequest } from "../../adapters/wire.js"
import type { Caller } from "../caller.js"
import type { Limits } from "../config/schema.js"
import { type Address, DEPLOYMENT } from "./addresses.js"
import type { IncomingRequest, MatchedRequest } from "./incoming-request.js"
import type { RouteHead } from "./open-request.js"
import { readForm, readJson } from "./read-body.js"
import { errorReply } from "./reply.js"

/** One way into the protocols' routes: how its requests are recorded, authenticated and answered. */
export interface Entrance {
  open(c: Context, head: RouteHead): IncomingRequest
  /** Throws if the request may not come in. */
  identify(incoming: IncomingRequest): Caller | Promise<Caller>
  answer(matched: MatchedRequest): Promise<Response>
}

/** The protocol whose error format suits a request that no route took. */
export function likelyAdapter(path: string, headers: Headers): BaseAdapter {
  if (headers.get("anthropic-version") || path.startsWith("/v1/messages")) return providerAdapters.anthropic
  if (path.startsWith("/model/")) return providerAdapters.bedrock
  if (path.startsWith("/api/")) return providerAdapters.ollama
  return /^\/v1(beta|alpha)/.test(path) ? providerAdapters.gemini : providerAdapters["openai-chat"]
}

/** For a request to a route that belongs to no protocol. */
export function guessedHead(c: Context, action?: Route["action"]): RouteHead {
  return { adapter: likelyAdapter(c.req.path, c.req.raw.headers), action, route: routePath(c) }
}

/** Every route that a client's key may use goes through here, so that none can miss the guards or the log. */
export async function guarded(
  entrance: Entrance,
  c: Context,
  head: RouteHead,
  answer: (incoming: IncomingRequest, c: Context) => Promise<Response>,
): Promise<Response> {
  const incoming = entrance.open(c, head)
  try {
    incoming.emit({ type: "identified", caller: await entrance.identify(incoming) })
    return await answer(incoming, c)
  } catch (error) {
    return errorReply(incoming, error)
  }
}

/** Of a form, only the model's name is returned. The rest stays with the request. */
async function readFormOrJson(incoming: IncomingRequest, limits: Limits): Promise<unknown> {
  incoming.form = await readForm(incoming.raw, limits)
  return incoming.form ? { model: incoming.form.get("model") } : readJsonBody(incoming, limits)
}

function readJsonBody({ raw, emit, turn }: IncomingRequest, limits: Limits): Promise<unknown> | object {
  if (!turn) return readJson(raw, limits, (text) => emit({ type: "body", text }))
  emit({ type: "body", text: JSON.stringify(turn.body) })
  return turn.body
}

/** The path and query, without the prefix under which someone may have mounted the app. */
function ownPath(c: Context, pattern: string): string {
  const { url, path } = c.req
  const prefix = path === pattern ? "" : basePath(c).replace(/\/$/, "")
  return url.slice(url.indexOf("/", "https://".length) + prefix.length)
}

function handlerFor(
  { adapter, route, path, canonical }: Address,
  entrance: Entrance,
  limits: Limits,
): Handler {
  const head: RouteHead = { adapter, action: route.action, route: path }
  const hasDeployment = path.includes(`:${DEPLOYMENT}`)
  const hasName = path.includes(":name")
  const readBody = route.action === "forward" ? readFormOrJson : readJsonBody

  async function answer(incoming: IncomingRequest, c: Context): Promise<Response> {
    const { req } = c
    const body = route.method === "POST" ? await readBody(incoming, limits) : undefined
    const deployment = hasDeployment && req.param(DEPLOYMENT)
    if (deployment && isObject(body)) body.model = deployment
    const wire: WireRequest = { body, path: canonical(ownPath(c, path)), header: (name) => req.header(name) }
    return await entrance.answer({ incoming, route, wire, param: (hasName && req.param("name")) || "" })
  }

  return (c, next) => {
    const { req } = c
    const isForOther =
      route.when && !route.when({ body: undefined, path: req.path, header: (name) => req.header(name) })
    if (isForOther) return next()
    return guarded(entrance, c, req.path === path ? head : { ...head, route: routePath(c) }, answer)
  }
}

function refuseRoute(_: IncomingRequest, { req }: Context): never {
  throw new ProxyError("not-found", `There is no route ${req.method} ${req.path}`)
}

/** An app that serves these routes of the protocols. More can be added to it. */
export function createProtocolApp(addresses: readonly Address[], entrance: Entrance, limits: Limits): Hono {
  const app = new Hono()
  for (const address of addresses)
    app.on(address.route.method, address.path, handlerFor(address, entrance, limits))
  return app.notFound((c) => guarded(entrance, c, guessedHead(c), refuseRoute))
}
