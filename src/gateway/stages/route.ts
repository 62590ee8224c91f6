import { ProxyError } from "../../../adapters/internal/errors.js"
import { isLostContext } from "../../../adapters/internal/losses.js"
import type { Part } from "../../../adapters/internal/parts.js"
import type { InternalRequest } from "../../../adapters/internal/request.js"
import { estimateTokens } from "../../../adapters/util/estimate-tokens.js"
import type { RouteReason } from "../../telemetry/events.js"
import type { Generate, RoutingContext, Stage } from "../stage.js"
import { readFirstBatch, readToFirstContent, resume, type StartedStream } from "../started-stream.js"

/** The estimate errs high, so only this share of it is certain. Closer calls are left to the model's own count. */
const CERTAIN_SHARE = 0.8

function hasImage(parts: readonly Part[]): boolean {
  return parts.some((part) =>
    part.type === "tool-result" ? hasImage(part.content) : part.type === "media" && part.kind === "image",
  )
}

/** The reasons that can be seen without asking the model. */
async function evidentReasons(request: InternalRequest, { chain }: RoutingContext): Promise<RouteReason[]> {
  const { contextSize } = await chain.first.backend.describe(false)
  const isLong = contextSize !== undefined && estimateTokens(request) * CERTAIN_SHARE > contextSize
  const reasons = { images: request.messages.some(({ parts }) => hasImage(parts)), long: isLong }
  return (["images", "long"] as const).filter((reason) => reasons[reason])
}

/** Sends a request with images, or one that is too long for the window, to the model that `route` names. */
export const route: Stage = (next) => (request, context) =>
  context.chain.routes ? resume(() => start(next, request, context, [])) : next(request, context)

/** `followed` lists the routes taken so far. Each is taken once, so two models cannot send a request in circles. */
async function start(
  next: Generate,
  request: InternalRequest,
  context: RoutingContext,
  followed: RouteReason[],
): Promise<StartedStream> {
  const { chain, caller, losses, emit } = context
  const { routes = {}, first } = chain
  const canFollow = (reason: RouteReason | undefined): reason is RouteReason =>
    reason !== undefined && !followed.includes(reason) && routes[reason] !== undefined

  const lossesBefore = losses.list().length

  /** `undefined` if the route's model would lack some of the request's context. */
  async function follow(reason: RouteReason): Promise<StartedStream | undefined> {
    first.routed?.remember(request, caller.id, reason)
    emit({ type: "routed", from: first.model, reason })
    const routed = { ...context, chain: routes[reason]?.() ?? chain }
    try {
      return await start(next, request, routed, [...followed, reason])
    } catch (error) {
      if (!isLostContext(error)) throw error
      losses.rewind(lossesBefore)
      return undefined
    }
  }

  const reasons = [...(await evidentReasons(request, context)), first.routed?.reasonFor(request, caller.id)]
  const reason = reasons.find(canFollow)
  const started = reason && (await follow(reason))
  if (started) return started
  if (reason === "long" || !canFollow("long")) return readFirstBatch(next(request, context))
  try {
    // A local model counts the prompt before its first chunk, so its client need not wait for content.
    const read = first.backend.kind === "local" ? readFirstBatch : readToFirstContent
    return await read(next(request, context))
  } catch (error) {
    if (!(error instanceof ProxyError) || error.kind !== "context-overflow") throw error
    losses.rewind(lossesBefore)
    const longer = await follow("long")
    if (!longer) throw error
    return longer
  }
}
