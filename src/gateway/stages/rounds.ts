import type { InternalRequest } from "../../../adapters/internal/request.js"
import type { StreamChunk } from "../../../adapters/internal/response.js"
import type { Store } from "../../storage/store.js"
import type { Round } from "../../telemetry/events.js"
import { amountOf } from "../../telemetry/usage.js"
import { priceOf } from "../routing/chain.js"
import type { Generate, RoutingContext, Stage } from "../stage.js"
import { estimateOf, reserve } from "./quota.js"

/** The context for a stage that may ask the model several times for one request. */
export function inRounds(context: RoutingContext): RoutingContext {
  return context.rounds ? context : { ...context, rounds: [] }
}

/**
 * Counts each round by itself, since the provider bills for it even if the request then fails or its client leaves.
 * The quota stage has reserved only the first round, so each later one reserves again.
 */
export function rounds(store: Store): Stage {
  async function* count(
    next: Generate,
    request: InternalRequest,
    context: RoutingContext,
    earlier: Round[],
  ): AsyncIterable<StreamChunk[]> {
    if (earlier.length > 0)
      await reserve(store, context, () => ({ ...estimateOf(request), used: amountOf(earlier) }))
    const round: Round = { request, price: priceOf(context.chain.first), outputCharacters: 0 }
    earlier.push(round)
    context.emit({ type: "round", round })
    for await (const batch of next(request, context)) {
      for (const chunk of batch) {
        if (chunk.type === "part-delta") round.outputCharacters += chunk.delta.length
        if (chunk.type === "end") round.usage = chunk.usage
      }
      yield batch
    }
  }
  return (next) => (request, context) =>
    context.rounds ? count(next, request, context, context.rounds) : next(request, context)
}
