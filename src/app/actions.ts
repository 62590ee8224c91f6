import { invalid } from "../../adapters/internal/errors.js"
import { Fold } from "../../adapters/internal/fold.js"
import { isObject } from "../../adapters/internal/json.js"
import type { InternalRequest } from "../../adapters/internal/request.js"
import type { WireRequest } from "../../adapters/internal/wire.js"
import type { Route } from "../../adapters/routes.js"
import type { Backend } from "../backend.js"
import type { Router } from "../router/router.js"
import type { Call } from "./call.js"
import { streamReply } from "./stream-reply.js"

/** Resolves the request's model, and fills in its name where the caller left that out. */
function route(request: { model?: string }, call: Call, router: Router, purpose?: "embed"): Backend {
  const { name, backend } = router.resolve(request.model, purpose)
  request.model = name
  call.backend = backend.name
  return backend
}

/** For routes whose request has not been parsed yet. */
function namedModel({ body, path }: WireRequest): { model?: string } {
  const model = isObject(body) ? body.model : new URLSearchParams(path?.split("?")[1]).get("model")
  return { model: typeof model === "string" && model ? model : undefined }
}

async function parse(wire: WireRequest, call: Call, router: Router): Promise<InternalRequest> {
  const { adapter } = call
  const delegated = (): boolean => route(namedModel(wire), call, router).protocol === adapter.name
  return adapter.parseRequest(
    adapter.recall ? await adapter.recall(wire, call.archive, delegated) : wire,
    call.losses,
  )
}

async function generate(wire: WireRequest, call: Call, router: Router): Promise<Response> {
  const { adapter } = call
  const request = await parse(wire, call, router)
  const batches = route(request, call, router).generate(request, call)
  if (request.delivery.stream) return streamReply(call, batches, adapter.createStreamFormatter(request, call))
  const fold = new Fold()
  for await (const batch of batches) {
    for (const chunk of batch) {
      call.observe(chunk)
      fold.push(chunk)
    }
  }
  const body = adapter.formatResponse(fold.result(), request, call)
  await call.kept()
  return call.json(body)
}

/** Does what a route asks for. `name` is the path's parameter, if it has one. */
export async function act(
  target: Route,
  wire: WireRequest,
  name: string,
  call: Call,
  router: Router,
): Promise<Response> {
  switch (target.action) {
    case "generate": {
      const body = target.shortcut && (await target.shortcut(router, wire))
      return body ? call.json(body) : generate(wire, call, router)
    }
    case "count": {
      const request = { ...(await parse(wire, call, router)), delivery: { stream: false } }
      return call.json(target.reply(await route(request, call, router).countTokens(request, call)))
    }
    case "embed": {
      const request = target.parse(wire)
      const response = await route(request, call, router, "embed").embed(request, call)
      return call.json(target.reply(response, request, wire))
    }
    case "rerank": {
      const request = target.parse(wire)
      const backend = route(request, call, router, "embed")
      if (!backend.rerank) throw invalid("model", "only a local model can rerank")
      return call.json(target.reply(await backend.rerank(request, call), request, wire))
    }
    case "local": {
      const model = route(namedModel(wire), call, router).local?.(call)
      if (!model) throw invalid("model", "this route serves only models in the embedded engine")
      return call.json(await target.reply(model, wire))
    }
    case "describe":
      return call.json(await target.reply(router, wire, name))
    case "stored":
      return call.json(await target.reply(call.archive, wire, name))
  }
}
