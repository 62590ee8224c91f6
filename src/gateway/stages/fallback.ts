import { toProxyError } from "../../../adapters/internal/errors.js"
import { isOwn } from "../../backend.js"
import { failureOf } from "../failure.js"
import type { Chain } from "../routing/chain.js"
import type { Attempt, RoutingContext, Stage } from "../stage.js"
import { readFirstBatch, readToFirstContent, resume } from "../started-stream.js"

/** Sends a request to the model's next fallback when a backend fails before its first content. */
export const fallback: Stage = (next) => (request, context) => {
  if (context.chain.fallbacks.length === 0) return next(request, context)
  return resume(() =>
    withFallback(context, (remaining) => {
      const read = remaining.chain.fallbacks.length > 0 ? readToFirstContent : readFirstBatch
      return read(next(request, remaining))
    }),
  )
}

export async function withFallback<Result>(
  context: RoutingContext,
  attempt: Attempt<Result>,
): Promise<Result> {
  const { chain, losses } = context
  if (chain.fallbacks.length === 0) return attempt(context)
  const lossesBefore = losses.list().length
  try {
    return await attempt({ ...context, failIfBusy: chain.fallbackOn.includes("busy") })
  } catch (error) {
    const remaining = chainAfter(error, context)
    // What the failed backend would have lost says nothing about the next one.
    losses.rewind(lossesBefore)
    return withFallback({ ...context, chain: remaining }, attempt)
  }
}

/** What is left to try after the first backend's failure. If nothing is, the failure is thrown. */
export function chainAfter(thrown: unknown, { chain, signal, emit }: RoutingContext): Chain {
  const error = toProxyError(thrown)
  const failure = failureOf(error)
  const [next, ...fallbacks] = chain.fallbacks
  if (!next || !failure || !chain.fallbackOn.includes(failure) || signal.aborted) throw error
  const { backend } = chain.first
  const leavesMachine = isOwn(backend) && !isOwn(next.backend)
  const fallingBack = { action: "fallback", to: next.backend.name, leavesMachine } as const
  emit({
    type: "attempt-failed",
    attempt: { backend: backend.name, backendId: backend.id, error, next: fallingBack },
  })
  return { ...chain, first: next, fallbacks }
}
