import { toProxyError } from "../../../adapters/internal/errors.js"
import type { InternalRequest } from "../../../adapters/internal/request.js"
import type { Attempt, RoutingContext, Stage } from "../stage.js"
import { readToFirstContent, resume } from "../started-stream.js"

/** Sends a request again, changed, when a provider refuses it for something that can be changed. */
export const repair: Stage = (next) => (request, context) => {
  if (!("repaired" in context.chain.first.backend)) return next(request, context)
  return resume(() => withRepairs(context, request, (tried) => readToFirstContent(next(request, tried))))
}

export async function withRepairs<Result>(
  context: RoutingContext,
  request: InternalRequest,
  attempt: Attempt<Result>,
): Promise<Result> {
  const { chain, losses, signal, emit } = context
  const lossesBefore = losses.list().length
  try {
    return await attempt(context)
  } catch (thrown) {
    const error = toProxyError(thrown)
    const refusing = chain.first.backend
    if (signal.aborted || refusing.kind === "delegated") throw error
    const { backend, field } = refusing.repaired?.(error, request, context) ?? {}
    if (!backend) throw error
    losses.rewind(lossesBefore)
    emit({
      type: "attempt-failed",
      attempt: { backend: refusing.name, error, next: { action: "retry", waitMs: 0, repair: field } },
    })
    return withRepairs(
      { ...context, chain: { ...chain, first: { ...chain.first, backend } } },
      request,
      attempt,
    )
  }
}
