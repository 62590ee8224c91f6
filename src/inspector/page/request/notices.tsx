import type { VNode } from "preact"
import type { RouteReason } from "../../../telemetry/events.js"
import type { RequestSummary } from "../../api.js"

/** A conversation stays with the model that it was routed to, so the reason may lie in an earlier turn. */
const ROUTE_REASONS: Record<RouteReason, string> = {
  images: "the conversation has had an image",
  long: "the conversation has been too long for that model's window",
}

/** What a reader must know first: that the request failed, or went another way than the client asked. */
export function Notices({ row, error, routed = [], searchError }: RequestSummary): VNode {
  return (
    <>
      {row.status === 499 ? (
        <p class="notice">The client hung up before the answer had ended.</p>
      ) : (
        error && <p class="problem">{error}</p>
      )}
      {routed.map(({ from, reason }) => (
        <p key={reason} class="notice">
          The route of <bdi>{from}</bdi> sent this to another model, because {ROUTE_REASONS[reason]}.
        </p>
      ))}
      {searchError && <p class="notice">A web search failed: {searchError}</p>}
    </>
  )
}
