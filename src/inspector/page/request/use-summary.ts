import type { RequestSummary } from "../../api.js"
import { POLL_MS, type Resource, useResource } from "../use-resource.js"

/** A request without its bodies, which is asked for again until the request has ended. */
export function useSummary(id: string | undefined): Resource<RequestSummary> {
  return useResource<RequestSummary>(id && `/inspector/requests/${id}?bodies=false`, {
    everyMs: POLL_MS,
    until: ({ row }) => row.status !== undefined,
  })
}
