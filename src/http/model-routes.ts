import { invalid } from "../../adapters/internal/errors.js"
import type { InternalRequest } from "../../adapters/internal/request.js"
import type { InternalResponse, StreamChunk } from "../../adapters/internal/response.js"
import type { Route } from "../../adapters/routes.js"
import { Fold } from "../../adapters/stream/fold.js"
import type { WireRequest } from "../../adapters/wire.js"
import type { EncodedBody } from "../backend.js"
import type { Gateway } from "../gateway/gateway.js"
import type { RoutingContext } from "../gateway/stage.js"
import { isLast, nextBatch, readFirstBatch, release } from "../gateway/started-stream.js"
import { encodeBody, forwardedReply, modelIn } from "./forward.js"
import type { IncomingRequest } from "./incoming-request.js"
import type { AppOptions } from "./options.js"
import { jsonReply, reportBatch } from "./reply.js"
import { replyContextOf } from "./stored-responses.js"
import { streamReply } from "./stream-reply.js"

type ModelRoute = Exclude<Route, { action: "describe" | "stored" | "socket" }>

/** One request that the gateway is to answer. */
interface ModelRequest {
  incoming: IncomingRequest
  wire: WireRequest
  gateway: Gateway
  options: AppOptions
  /** Finds the model of a parsed request, and fills in its name if the client left that out. */
  resolve(request?: { model?: string }): RoutingContext
}

function parse({ incoming, wire }: ModelRequest): InternalRequest {
  const request = incoming.adapter.parseRequest(wire, incoming.record.head.losses)
  incoming.emit({ type: "parsed", request })
  return request
}

async function foldStream(
  incoming: IncomingRequest,
  stream: AsyncIterable<StreamChunk[]>,
): Promise<InternalResponse> {
  const started = await readFirstBatch(stream)
  const fold = new Fold()
  try {
    for (let batch = started.first; ; batch = await nextBatch(started.rest)) {
      reportBatch(incoming, batch)
      for (const chunk of batch) fold.push(chunk)
      if (isLast(batch)) return fold.result()
    }
  } finally {
    release(started)
  }
}

async function generate(asked: ModelRequest): Promise<Response> {
  const { incoming, gateway, options } = asked
  const { adapter, relayed } = incoming
  const request = parse(asked)
  const stream = gateway.generate(request, asked.resolve(request))
  const context = replyContextOf(incoming, options)
  if (request.delivery.stream) {
    relayed?.onStream(() => adapter.createStreamFormatter(request, context))
    const formatter = adapter.createStreamFormatter(request, context)
    return streamReply({ incoming, stream, formatter, context, options })
  }
  const response = await foldStream(incoming, stream)
  const body = adapter.formatResponse(response, request, context)
  await context.storing
  return jsonReply(incoming, context.stored ? body : adapter.formatResponse(response, request, context))
}

/** Parses a request, asks the gateway, and writes its answer in the client's protocol. */
export async function serveModelRoute(route: ModelRoute, asked: ModelRequest): Promise<Response> {
  const { incoming, wire, gateway, resolve } = asked
  switch (route.action) {
    case "generate":
      return generate(asked)
    case "count": {
      const request = parse(asked)
      const context = resolve(request)
      const tokens = await gateway.countTokens({ ...request, delivery: { stream: false } }, context)
      return jsonReply(incoming, route.reply(tokens))
    }
    case "embed": {
      const request = route.parse(wire)
      const response = await gateway.embed(request, resolve(request))
      return jsonReply(incoming, route.reply(response, request, wire))
    }
    case "rerank": {
      const request = route.parse(wire)
      const ranking = await gateway.rerank(request, resolve(request))
      return jsonReply(incoming, route.reply(ranking, request, wire))
    }
    case "forward": {
      const model = modelIn(wire.body)
      const context = resolve()
      const { models, dollarsPerMonth } = context.caller
      // Without a name the provider chooses the model, which a key's list of models or its budget could not cover.
      if (!model && (models || dollarsPerMonth !== undefined)) throw invalid("model", "is required")
      const encode = (own: string): Promise<EncodedBody> => encodeBody(incoming, wire.body, model && own)
      const reply = await gateway.forward({ path: route.providerPath, encode }, context)
      return forwardedReply(incoming, reply, asked.options)
    }
    case "local":
      return jsonReply(incoming, await route.reply(gateway.local(resolve()), wire))
  }
}
