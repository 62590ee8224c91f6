import { Losses } from "../../adapters/internal/losses.js"
import type { Route } from "../../adapters/routes.js"
import { BYTES_PER_TOKEN } from "../../adapters/util/estimate-tokens.js"
import { isObject } from "../../adapters/util/json.js"
import type { WireRequest } from "../../adapters/wire.js"
import type { Gateway } from "../gateway/gateway.js"
import type { Chain } from "../gateway/routing/chain.js"
import type { RoutingContext } from "../gateway/stage.js"
import { chainAfter } from "../gateway/stages/fallback.js"
import { checkRate, type Estimate, estimateOf, FORWARDED_ESTIMATE, reserve } from "../gateway/stages/quota.js"
import { StoredResponses } from "../storage/responses.js"
import type { IncomingRequest } from "./incoming-request.js"
import { serveModelRoute } from "./model-routes.js"
import { openSocket } from "./open-socket.js"
import { type AppOptions, routerOf } from "./options.js"
import { jsonReply, sseReply } from "./reply.js"
import { conversationOn } from "./socket-session.js"

/** No other model can stand in for the one that these name, so they get no wildcard alias and no fallback. */
const SPECIALISED: Route["action"][] = ["embed", "rerank", "forward"]

/** A request that has passed the guards, and the route that it matched. */
export interface Matched {
  incoming: IncomingRequest
  route: Route
  wire: WireRequest
  /** The path's parameter, or "" if it has none. */
  param: string
}

/** The model of a request that has not been parsed. Gemini's is in the path, before the method. */
function namedModel({ body, path }: WireRequest, param: string): string | undefined {
  const model =
    param.replace(/:(\w+Contents?|countTokens)$/, "") ||
    (isObject(body) ? body.model : new URLSearchParams(path?.split("?")[1]).get("model"))
  return typeof model === "string" && model ? model : undefined
}

function routingContext(incoming: IncomingRequest, chain: Chain, options: AppOptions): RoutingContext {
  const { head, caller, body } = incoming.record
  return {
    id: head.id,
    caller,
    signal: incoming.abort.signal,
    losses: head.losses,
    strict: options.config.server.strict,
    traced: options.traced,
    emit: incoming.emit,
    chain,
    bodySize: body.length,
  }
}

/** What to reserve for a request that passes no stage here, because a machine will answer it. */
function relayedEstimate({ adapter, record }: IncomingRequest, wire: WireRequest): Estimate {
  if (record.head.action === "forward") return FORWARDED_ESTIMATE
  if (record.head.action !== "generate")
    return { inputTokens: Math.ceil(record.body.length / BYTES_PER_TOKEN), answers: 0 }
  return estimateOf(adapter.parseRequest(wire, new Losses()))
}

/** Decides who answers a request: the model list, the store, a machine behind the tunnel, or the gateway. */
export async function dispatch(matched: Matched, gateway: Gateway, options: AppOptions): Promise<Response> {
  const { incoming, route, param } = matched
  const { adapter, relayed } = incoming
  const { caller } = incoming.record
  const { store, tunnel } = options
  if (route.action === "socket") return openSocket(incoming, route, options)
  const router = await routerOf(options)
  const conversation = conversationOn(incoming.raw)
  const stored = new StoredResponses(store.records, caller.id)
  const archive = conversation?.archive(stored) ?? stored
  let { wire } = matched
  if (route.action === "describe")
    return jsonReply(incoming, await route.reply(router.catalog(caller), wire, param))
  if (route.action === "stored") {
    const body = await route.reply(archive, wire, param)
    const events = route.stream?.(body, wire)
    return events === undefined ? jsonReply(incoming, body) : sseReply(incoming, events)
  }
  // Counting and tokenising are free: clients do both in bursts, and neither spends a token.
  const free = route.action === "count" || route.action === "local"
  if (!free) await checkRate(caller, store)

  const purpose = SPECIALISED.includes(route.action) ? "embed" : "generate"
  const named = namedModel(wire, param)
  let chain: Chain | undefined
  if (adapter.recall && !relayed) {
    wire = await adapter.recall(wire, archive, () => {
      // The history is then at the first provider alone, so a fallback or a route would answer without it.
      chain = { ...router.resolve(named, caller, purpose), fallbacks: [], routes: undefined }
      return chain.first.backend.protocol === adapter.name
    })
  }
  const warmUp = conversation?.recalled(wire)
  if (warmUp) return jsonReply(incoming, { ...warmUp, model: router.resolve(named, caller).name })

  if (tunnel) {
    chain ??= router.resolve(named, caller, purpose)
    if (wire !== matched.wire) incoming.emit({ type: "body", text: JSON.stringify(wire.body) })
    const context = routingContext(incoming, chain, options)
    const relaying = tunnel.serves(chain.first)
    if (relaying && !free) await reserve(store, context, () => relayedEstimate(incoming, wire))
    try {
      if (relaying) return await tunnel.relay(incoming, wire, context)
    } catch (error) {
      chain = chainAfter(error, context)
    }
  }

  const shortcut = route.action === "generate" && route.shortcut
  const body = shortcut && (await shortcut(router.catalog(caller), wire))
  if (body) return jsonReply(incoming, body)

  function resolve(request: { model?: string } = { model: named }): RoutingContext {
    chain ??= router.resolve(request.model, caller, purpose)
    request.model = chain.name
    return routingContext(incoming, chain, options)
  }
  return serveModelRoute(route, { incoming, wire, gateway, options, resolve })
}
