import type { VNode } from "preact"
import { ApiError } from "../server.js"

/** Why a view has nothing to show yet. */
export function Pending({ error }: { error: unknown }): VNode {
  const failure = error instanceof ApiError ? error.message : "The server is not responding."
  return <p class="empty">{error ? failure : "Loading…"}</p>
}
