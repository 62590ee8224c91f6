import type { Archive, StoredRequest } from "../../adapters/routes.js"
import { checkRate } from "../gateway/stages/quota.js"
import { OwnResources } from "../storage/resources.js"
import { StoredResponses } from "../storage/responses.js"
import { retentionOf } from "../storage/retention.js"
import type { MatchedRequest } from "./incoming-request.js"
import { chainOf, isMetered, type ModelCall, namedModel } from "./model-call.js"
import { modelServer } from "./model-routes.js"
import { openSocket } from "./open-socket.js"
import { type HostOptions, routerOf } from "./options.js"
import { jsonReply, ownReply, sseReply } from "./reply.js"

/**
 * For a history that is not in our store: whether the model's provider may hold it. The call then loses its
 * fallbacks and routes, which would answer without that history.
 */
function leaveHistoryToProvider(call: ModelCall): boolean {
  call.chain = { ...chainOf(call, namedModel(call)), fallbacks: [], routes: undefined }
  return call.chain.first.backend.protocol === call.incoming.adapter.name
}

/** Decides what answers a request: a WebSocket, the list of models, the store, or a model. */
export function dispatcher(options: HostOptions): (matched: MatchedRequest) => Promise<Response> {
  const { store, middleware } = options
  const { lifetimeMs } = retentionOf(options.config.server)
  const serveByGateway = modelServer(options)
  const serveModel = middleware?.(serveByGateway) ?? serveByGateway

  return async function dispatch({ incoming, route, wire, param }) {
    if (route.action === "socket") return openSocket(incoming, route, options)
    const { adapter, record } = incoming
    const { caller } = record
    const found = routerOf(options)
    const router = found instanceof Promise ? await found : found
    if (route.action === "describe")
      return jsonReply(incoming, await route.reply(router.catalog(caller), wire, param))

    const conversation = incoming.turn?.conversation
    const responses = new StoredResponses(store.records, caller.id)
    const stored: Archive = {
      resources: new OwnResources(store.resources, caller.id, lifetimeMs),
      get: (id) => responses.get(id),
      delete: (id) => responses.delete(id),
    }
    const archive = conversation?.archive(stored) ?? stored
    if (route.action === "stored") {
      const body = await route.reply(archive, wire as StoredRequest, param)
      if (body instanceof Response) return ownReply(incoming, body)
      const events = route.stream?.(body, wire)
      return events === undefined ? jsonReply(incoming, body) : sseReply(incoming, events)
    }

    if (caller.requestsPerMinute && isMetered(route))
      await checkRate(store, caller.name, caller.requestsPerMinute)
    const call: ModelCall = { incoming, route, param, router, responses, wire }
    if (adapter.recall) {
      call.wire = await adapter.recall(wire, archive, () => leaveHistoryToProvider(call))
      call.hasHistory = call.wire !== wire
    }
    const warmUp = conversation?.recalled(call.wire)
    if (warmUp) return jsonReply(incoming, { ...warmUp, model: chainOf(call, namedModel(call)).name })
    return await serveModel(call)
  }
}
